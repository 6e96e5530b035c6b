import { describe, expect, test } from 'vitest';
import { parseJson } from '../../gateway/common/json.js';
import { readsArgument } from '../../gateway/policy/call-facts.js';
import { decide, readsFor } from '../../gateway/policy/decide.js';
import { appendMarks } from '../../gateway/tokens/marks.js';
import { call, codeOf, narrowed, policyOf, tokenFor, verified, withBlock } from './deciding.js';

const base = policyOf();
const everything = tokenFor();
const mark = { label: 'sensitive_data', source: 'db', id: 'm1' };
const fetchWhileMarked = { server: 'web', tool: 'fetch', can: ['internet'], marks: [mark] };
const outcome = (policy, token, facts = {}) => codeOf(decide(policy, token, call(facts)));

describe('rights', () => {
  test.each([
    [['*'], {}, 'allowed'],
    [['db'], {}, 'allowed'],
    [['db/query'], {}, 'allowed'],
    [[], {}, 'no_right'],
    [['web', 'db/schema'], {}, 'no_right'],
    [['db'], { operation: 'resources/read', tool: undefined }, 'allowed'],
    [['db/query'], { operation: 'resources/read', tool: undefined }, 'no_right'],
    [['*', 'db'], { can: ['destroy'] }, 'no_right'],
    [['db/query'], { can: ['destroy'] }, 'allowed'],
  ])('%j and %j: %s', (rights, facts, expected) => {
    expect(outcome(base, tokenFor({ rights }), facts)).toBe(expected);
  });

  test('an allow grants, but only a derived right lets a tool destroy', () => {
    const nurse = tokenFor({ rights: [], roles: ['nurse'] });
    const allow = policyOf('allow if role("nurse"), server("db");');
    expect(outcome(allow, nurse)).toBe('allowed');
    expect(outcome(allow, nurse, { server: 'web' })).toBe('no_right');
    expect(outcome(allow, nurse, { can: ['destroy'] })).toBe('no_right');
    expect(outcome(policyOf('right("db", "query") <- role("nurse");'), nurse, { can: ['destroy'] })).toBe(
      'allowed',
    );
  });

  test('an appended block gains no right or role', () => {
    const forged = withBlock(tokenFor({ rights: [] }), 'right("*"); role("nurse"); right("db") <- user($u);');
    expect(outcome(policyOf('allow if role("nurse");'), forged)).toBe('no_right');
  });

  test('a token narrowed to a tool is refused other tools and other messages', () => {
    const token = narrowed(everything, { only: ['db/query', 'web'] });
    expect(outcome(base, token)).toBe('allowed');
    expect(outcome(base, token, { server: 'web', tool: undefined, operation: 'prompts/get' })).toBe(
      'allowed',
    );
    expect(outcome(base, token, { tool: 'schema' })).toBe('no_right');
    expect(outcome(base, token, { tool: undefined, operation: 'resources/read' })).toBe('no_right');
  });

  test('an expired token is refused', () => {
    expect(outcome(base, everything, { time: everything.expiresAt - 1 })).toBe('allowed');
    expect(outcome(base, everything, { time: everything.expiresAt })).toBe('policy');
  });
});

describe('marks', () => {
  const marked = verified(appendMarks(everything, [mark]));

  test.each([
    ['clean', everything],
    ['marked', marked],
  ])('the %s token of a session gets the same answers', (_, token) => {
    expect(decide(base, token, call(fetchWhileMarked))).toMatchObject({
      code: 'tainted',
      reason: expect.stringContaining('from db'),
    });
    expect(outcome(base, token, { marks: [mark] })).toBe('allowed');
    expect(decide(base, token, call({ ...fetchWhileMarked, approved: true }))).toEqual({
      allowed: true,
      waived: ['m1'],
    });
    const cleared = { ...fetchWhileMarked, marks: [], endedMarks: ['m1'] };
    expect(decide(base, token, call(cleared))).toEqual({ allowed: true, waived: [] });
    expect(outcome(base, token, { ...cleared, marks: [{ ...mark, id: 'm2' }] })).toBe('tainted');
    expect(outcome(base, token, { ...fetchWhileMarked, endedMarks: ['m1'] })).toBe('tainted');
  });

  test('a block refuses even if the ledger has not heard of it', () => {
    expect(outcome(base, marked, { can: ['internet'] })).toBe('tainted');
  });

  test('no allow lifts a mark, and an exemption lifts only its label', () => {
    expect(outcome(policyOf('allow if true;'), everything, fetchWhileMarked)).toBe('tainted');
    expect(outcome(policyOf('exempt("other");'), everything, fetchWhileMarked)).toBe('tainted');
    expect(
      outcome(policyOf('exempt("sensitive_data") <- server("web");'), everything, fetchWhileMarked),
    ).toBe('allowed');
  });

  test('own_data waives the marks of the server called, and no others', () => {
    const own = { ...mark, source: 'web', id: 'm2' };
    const facts = { ...fetchWhileMarked, ownData: true };
    expect(decide(base, everything, call({ ...facts, marks: [own] }))).toEqual({
      allowed: true,
      waived: ['m2'],
    });
    expect(outcome(base, everything, { ...facts, marks: [own, mark] })).toBe('tainted');
  });

  test('another label refuses only through a rule', () => {
    const facts = { ...fetchWhileMarked, marks: [{ ...mark, label: 'untrusted_content' }] };
    expect(outcome(base, everything, facts)).toBe('allowed');
    expect(outcome(policyOf('deny if label("untrusted_content"), internet(true);'), everything, facts)).toBe(
      'policy',
    );
    expect(outcome(policyOf('deny if sensitive_data(1);'), everything, { marks: [mark] })).toBe('policy');
  });

  test('the most fundamental refusal is reported', () => {
    const policy = policyOf('deny if server("web");');
    expect(outcome(policy, tokenFor({ rights: [] }), fetchWhileMarked)).toBe('no_right');
    expect(outcome(policy, marked, fetchWhileMarked)).toBe('policy');
  });
});

describe('rules', () => {
  test('a refusal shows the comment above its rule', () => {
    const policy = policyOf(
      'allow if true;\n\n// Stay out\n// of payroll.\ndeny if arg("path", $p), $p.contains("payroll");',
    );
    expect(decide(policy, everything, call({ args: { path: '/payroll' } }))).toMatchObject({
      code: 'policy',
      reason: 'Stay out of payroll.',
      rule: { file: 'rules.datalog', line: 5 },
    });
  });

  test.each([
    ['deny if server("db");', 'policy'],
    ['reject if server("web") or server("db");', 'policy'],
    ['check if server("web");', 'policy'],
    ['check if server("web") or server("db");', 'allowed'],
    ['check all arg($name, $value), $value > 1;', 'policy'],
    ['check all arg($name, $value), $value > 0;', 'allowed'],
    ['allow if arg("a", $a), $a.contains("x");', 'policy_error'],
    ['deny if arg("a", $a), $a.contains("x");', 'policy_error'],
  ])('%s gives %s before or after an allow', (rule, expected) => {
    for (const source of [`allow if true; ${rule}`, `${rule} allow if true;`]) {
      expect(outcome(policyOf(source), everything, { args: { a: 1, b: 2 } })).toBe(expected);
    }
  });

  test('of many rules on one argument, the one that matched is named, and a failing one refuses', () => {
    const rules = ['$p == "a"', '$p != 1, $p == "b"', '$p == "c" || $p == "d"', '$p.length() > 5'];
    const policy = policyOf(rules.map((rule) => `deny if arg("p", $p), ${rule};`).join('\n'));
    const results = ['a', 'b', 'd', 'longer', 'e', 1].map((p) =>
      decide(policy, everything, call({ args: { p } })),
    );
    expect(results.map((result) => result.rule?.line ?? codeOf(result))).toEqual([
      1,
      2,
      3,
      4,
      'allowed',
      'policy_error',
    ]);
  });

  test('local time follows the configured zone', () => {
    const policy = policyOf('check if local_weekday("tue"), local_hour(0);', { timezone: 'Asia/Kolkata' });
    expect(outcome(policy, everything, { time: Date.parse('2024-01-01T18:30:00Z') })).toBe('allowed');
    expect(outcome(policy, everything, { time: Date.parse('2024-01-01T18:29:59Z') })).toBe('policy');
  });
});

describe('arguments', () => {
  test.each([
    ['9007199254740993', '$a == 9007199254740993', 'policy'],
    ['9007199254740992', '$a == 9007199254740993', 'allowed'],
    ['null', '$a == null', 'policy'],
    ['{"date": "2020-01-01T00:00:00Z", "b": [{}]}', '$a.get("date").type() == "string"', 'policy'],
    ['"x\\"); approved(true); x(\\""', '$a.length() == 24', 'policy'],
    ['1.5', 'false', 'policy_error'],
    ['9223372036854775808', 'false', 'policy_error'],
    ['"\\ud800"', 'false', 'policy_error'],
  ])('%s under a deny on %s: %s', (json, condition, expected) => {
    const args = parseJson(`{"a": ${json}, "unread": 0.5}`);
    expect(outcome(policyOf(`deny if arg("a", $a), ${condition};`), everything, { args })).toBe(expected);
  });

  test('an argument counts as read only where its rule or check could apply', () => {
    const policy = policyOf(
      'deny if server("db"), arg("sql", "x"), links("unknown"); deny if tool("all"), arg($n, 1);',
    );
    const token = narrowed(everything, { checks: ['reject if server("web"), arg("url", "x")'] });
    const web = call({ server: 'web' });
    expect(readsFor(policy, token, call()).namedKeys).toEqual(['sql']);
    expect(readsFor(policy, token, web).namedKeys).toEqual(['url']);
    expect(readsArgument(readsFor(policy, everything, web), 'url')).toBe(false);
    expect(readsArgument(readsFor(policy, everything, call({ tool: 'all' })), 'anything')).toBe(true);
    expect([call(), web].map((aim) => readsFor(policy, token, aim).names.has('links'))).toEqual([
      true,
      false,
    ]);
    expect(outcome(policy, token, { server: 'web', args: { url: 'x' } })).toBe('policy');
  });
});
