import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Decider } from '../../gateway/policy/cache.js';
import { cluesOf } from '../../gateway/policy/clues.js';
import { decide } from '../../gateway/policy/decide.js';
import { guardPatterns } from '../../gateway/policy/patterns.js';
import { fact, quote } from '../../gateway/tokens/datalog.js';
import { evaluate } from '../../gateway/tokens/evaluate.js';
import { call, codeOf, policyOf, tokenFor } from './deciding.js';

const ruleFor = (pattern) => `hit($index) <- text($index, $p), $p.matches(${quote(pattern)});`;

/** The places of the texts that Biscuit finds with this code. */
function hits(code, texts) {
  const facts = texts.map((text, index) => fact('text', index, text));
  const { answers } = evaluate({ code, facts, queries: ['found($i) <- hit($i)'], timeLimit: Infinity });
  return answers[0].flat().map(Number).sort();
}

describe('the clues of a pattern', () => {
  it.each([
    ['/mrn-[0-9]+', ['/mrn-']],
    ['[.](sql|dump|bak)$', ['sql', 'dump', 'bak']],
    ['^a\\.b(?:c)?d*', ['a.b']],
    ['colou?r', ['colo']],
    ['(?i)k-1', ['k-1', 'K-1', '\u212a-1']],
    ['(?i)é', []],
    ['secret|\\d+', []],
    ['(secret){0,2}', []],
    ['a(?i)secret', []],
    ['(?x) s e c r e t', []],
    ['[]secret]', []],
    ['[a[b]secret]', []],
    ['\\x41secret', []],
  ])('of %s are %j', (pattern, clues) => {
    expect(cluesOf(pattern)).toEqual(clues);
  });
});

describe('a guarded pattern', () => {
  it('matches exactly what Biscuit matches with the pattern alone', () => {
    const letters = fc.constantFrom(...'aaabbkKsS\u212a\u017féÉ😀.-]"\\ 1\n');
    const { pattern } = fc.letrec((tie) => ({
      piece: fc.oneof(
        { depthSize: 'small' },
        fc.constantFrom(...'a b ab k s S é 😀 - " 1 \\. [.] \\\\ \\]'.split(' ')),
        fc.constantFrom(
          ...'a b s . ^ $ [ab] [^a] []a] [^]a] [a[b]] [a\\]] \\d \\b \\< (?i) ( ) ] {'.split(' '),
        ),
        fc
          .tuple(fc.constantFrom('(', '(?:', '(?i:'), tie('pattern'), fc.constant(')'))
          .map((all) => all.join('')),
      ),
      pattern: fc
        .array(
          fc.tuple(tie('piece'), fc.constantFrom(...Array(8).fill(''), '|', '|', '?', '*', '+', '{0}', '+?')),
          {
            minLength: 1,
            maxLength: 3,
          },
        )
        .map((all) => all.flat().join('')),
    }));
    const texts = fc.array(fc.string({ unit: letters, maxLength: 8 }), { minLength: 8, maxLength: 8 });
    let guardedHits = 0;
    fc.assert(
      fc.property(fc.constantFrom('', '(?i)'), pattern, texts, (flag, body, given) => {
        const rule = ruleFor(flag + body);
        fc.pre(guardPatterns(rule) !== rule);
        const expected = hits(rule, given);
        expect(hits(guardPatterns(rule), given)).toEqual(expected);
        guardedHits += expected.length;
      }),
      { seed: 11, numRuns: 400 },
    );
    expect(guardedHits).toBeGreaterThan(200);
  });

  it.each([
    '^\\w+$',
    '^[\\w/.-]+$',
    '[^\\w-]',
    '(?i)\\W\\d',
    '^[\\D--a]+$',
    '^[^\\W\\d]$',
    '\\\\w',
    'a\\d{2}\\b',
  ])('reads the classes in %s as Biscuit does, in ASCII and beyond', (pattern) => {
    const printable = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));
    const texts = [
      ...printable,
      'é',
      'a/é.b',
      '٣',
      '-٣',
      'a٣٣',
      'a12',
      'a12é',
      '-1',
      'k1',
      'S1',
      '\\w',
      '\\a',
      'a\n',
      '',
    ];
    const rule = ruleFor(pattern);
    const expected = hits(rule, texts);
    expect(expected).not.toHaveLength(0);
    expect(hits(guardPatterns(rule), texts)).toEqual(expected);
  });

  it('does not pause a session for what its Unicode classes cost to compile', () => {
    const decider = new Decider(
      policyOf('reject if arg("path", $p), !$p.matches("^\\\\w+/\\\\w\\\\w\\\\w\\\\w/\\\\w+$");'),
    );
    const token = tokenFor();
    const codes = Array.from({ length: 100 }, (_, index) =>
      codeOf(decider.decide(token, call({ args: { path: `notes/café/${index}` } }))),
    );
    expect(new Set(codes)).toEqual(new Set(['allowed']));
  });

  it('knows every character that Biscuit takes for an ASCII one in any case', () => {
    const cased = Array.from({ length: 0x1ffff - 0x80 }, (_, index) => String.fromCodePoint(0x80 + index))
      .filter((character) => character.isWellFormed() && !'\u212a\u017f'.includes(character))
      .join('');
    expect(hits(ruleFor('(?i)[ -~]'), [cased, '\u212a', '\u017f'])).toEqual([1, 2]);
  });

  it('leaves alone what only looks like a call, inside a string', () => {
    const code = `deny if tool(${quote('$p.matches("secret")')});`;
    expect(guardPatterns(code)).toBe(code);
  });

  it.each([
    ['a match', 'a/SECRET', 'policy'],
    ['a clue without a match', 'secretary', 'allowed'],
    ['no clue', 'notes', 'allowed'],
    ['a match at the end of a long text', `${'a'.repeat(5000)}secret`, 'policy'],
    ['a list, on which a pattern fails', ['notes'], 'policy_error'],
  ])('decides %s', (_, path, code) => {
    const policy = policyOf('deny if arg("path", $p), $p.matches("(?i)secret$");');
    expect(codeOf(decide(policy, tokenFor(), call({ args: { path } })))).toBe(code);
  });

  it('keeps its meaning after a negation', () => {
    const policy = policyOf('deny if arg("path", $p), !$p.matches("^/notes/");');
    const codes = ['/notes/a', '/a/notes/', '/a'].map((path) =>
      codeOf(decide(policy, tokenFor(), call({ args: { path } }))),
    );
    expect(codes).toEqual(['allowed', 'policy', 'policy']);
  });
});
