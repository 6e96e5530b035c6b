// CPU a call of verifying and deciding, without HTTP or a store. `--memory` runs 200,000 uncached decisions.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from '../gateway/config/load.js';
import { toolSchema } from '../gateway/config/server-schema.js';
import { Decider } from '../gateway/policy/cache.js';
import { decide } from '../gateway/policy/decide.js';
import { loadPolicy } from '../gateway/policy/load.js';
import type { CallFacts, Decision, Policy, Target } from '../gateway/policy/types.js';
import { describeToken } from '../gateway/tokens/describe.js';
import { generateKeyPair } from '../gateway/tokens/keys.js';
import { mintToken } from '../gateway/tokens/mint.js';
import { TokenVerifier } from '../gateway/tokens/verify.js';

const { privateKey, publicKey } = generateKeyPair();
const verifier = new TokenVerifier({ rootKeys: [publicKey] });
const start = Date.now();

function policyOf(rules: readonly string[]): Policy {
  const folder = mkdtempSync(join(tmpdir(), 'crumbgate-bench-'));
  writeFileSync(join(folder, 'rules.datalog'), rules.join('\n'));
  const policy = loadPolicy(defineConfig({ policies: ['rules.datalog'] }, folder));
  rmSync(folder, { recursive: true });
  return policy;
}

function times<Item>(count: number, make: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

function mint(index: number): string {
  return mintToken({ privateKey, user: `user${index}`, roles: ['role0'], rights: ['*'], ttl: '1d' });
}

function call(index: number, folder = '/notes'): CallFacts {
  return {
    time: start + index,
    operation: 'tools/call',
    server: 'files',
    tool: 'read',
    can: [],
    destination: 'none',
    links: 'none',
    scriptContent: false,
    ownData: false,
    marks: [],
    endedMarks: [],
    args: { path: `${folder}/${index}` },
    approved: false,
  };
}

function mustAllow(decision: Decision): void {
  if (!decision.allowed) throw new Error(decision.reason);
}

/** Times `count` calls, after as many to warm up. */
function measure(name: string, count: number, work: (index: number) => unknown): void {
  for (let index = 0; index < count; index++) work(index);
  const before = process.cpuUsage();
  for (let index = count; index < 2 * count; index++) work(index);
  const { user, system } = process.cpuUsage(before);
  console.log(`${((user + system) / count).toFixed(1).padStart(10)} µs  ${name}`);
}

function calls(
  name: string,
  count: number,
  rules: readonly string[],
  tokens: readonly string[],
  folder?: string,
): void {
  const decider = new Decider(policyOf(rules));
  measure(name, count, (index) => {
    const facts = call(index, folder);
    mustAllow(decider.decide(verifier.verify(tokens[index % tokens.length] as string, facts.time), facts));
  });
}

function speed(): void {
  const tokens = times(10_000, mint);
  const one = tokens.slice(0, 1);
  const decider = new Decider(policyOf([]));
  const firstSight = (index: number): void => {
    const token = verifier.verify(tokens[index] as string, start);
    describeToken(token);
    mustAllow(decider.decide(token, call(index)));
  };
  measure('a new token on each call', 5000, firstSight);
  calls('one session, arguments differ', 300_000, [], one);
  calls('10,000 sessions in turn', 100_000, [], tokens);
  const thirty = (guard: (index: number) => string, test = 'contains("'): string[] =>
    times(30, (index) => `deny if ${guard(index)}, arg("path", $p), $p.${test}secret${index}");`);
  calls(
    '30 rules on an argument, 3 for this role',
    5000,
    thirty((index) => `role("role${index % 10}")`),
    one,
  );
  calls(
    '30 rules on an argument, all apply',
    5000,
    thirty(() => 'server("files")'),
    one,
  );
  calls(
    '30 rules on an argument, all apply, as patterns',
    2000,
    thirty(() => 'server("files")', 'matches("'),
    one,
  );
  calls(
    '30 rules on an argument, all apply, as patterns in any case',
    200,
    thirty(() => 'server("files")', 'matches("(?i)'),
    one,
  );
  const plainPath = ['reject if arg("path", $p), !$p.matches("^[\\\\w/.-]+$");'];
  calls('one pattern with \\w, on ASCII', 2000, plainPath, one);
  calls('one pattern with \\w, on other text', 200, plainPath, one, '/café');
  calls(
    'a rule on the second and the user, 10,000 sessions',
    5000,
    ['deny if user($u), time($t), $u == "";'],
    tokens,
  );

  const settings = toolSchema.parse({});
  const targets = times<Target>(1000, (index) => ({
    server: `server${index % 20}`,
    tool: `tool${index}`,
    returns: [],
    can: [],
    enabled: true,
    settings,
    why: [],
  }));
  const token = verifier.verify(tokens[0] as string, start);
  const inspecting = policyOf(['deny if tool($t), $t.starts_with("drop");']);
  measure('1,000 tools, warm', 200, () => decider.mayUse(token, targets, start));
  measure('1,000 tools, cold', 20, () => new Decider(decider.policy).mayUse(token, targets, start));
  measure('1,000 tools, cold, a rule on names', 20, () =>
    new Decider(inspecting).mayUse(token, targets, start),
  );
  console.log(`${Math.round(process.memoryUsage.rss() / 2 ** 20)} MiB resident with 10,000 tokens`);
}

function memory(): void {
  const policy = policyOf(['deny if arg("path", $p), $p.contains("secret");']);
  const token = verifier.verify(mint(0), start);
  for (let index = 1; index <= 200_000; index++) {
    mustAllow(decide(policy, token, call(index)));
    if (index % 20_000 === 0)
      console.log(`${index} decisions: ${Math.round(process.memoryUsage.rss() / 2 ** 20)} MiB resident`);
  }
}

if (process.argv.includes('--memory')) memory();
else speed();
