import { LRUCache } from 'lru-cache';
import { type Predicate, printFacts, printStatement, type Query } from '../tokens/datalog.js';
import { applicable, type Clause, MATCHED } from './clauses.js';
import { stepCounter } from './cost.js';
import type { Question } from './decide.js';
import { compilingTime, guardPatterns } from './patterns.js';
import { authorityHeads } from './plan.js';

/** The Datalog that decides a kind of call, whatever the time and the arguments' values. */
export interface Program {
  readonly clauses: readonly Clause[];
  readonly code: string;
  /** A shorter program that gives the same outcome, unless {@link SCREENED} matches. */
  readonly screen?: string;
  readonly reads: ReadonlySet<string>;
  readonly waives: boolean;
  /** Bounds for arguments of the smallest size: for the policy's rules, and for the token's own. */
  readonly steps: number;
  readonly tokenSteps: number;
  /** Milliseconds for its regular expressions, which Biscuit compiles each time that it runs one. */
  readonly patternTime: number;
}

/** The index under which a screening rule matches. No statement has it. */
export const SCREENED = -1;

const MAX_COUNTED = 50;
const ANY_TIME: Predicate = { name: 'time', terms: ['$any'] };
const programs = new LRUCache<string, Program>({
  maxSize: 8_000_000,
  sizeCalculation: ({ code }, key) => 1000 + key.length + 2 * code.length,
});

export function programFor(question: Question): Program {
  const { plan, profile, varying } = question;
  const facts = varying
    .filter(({ name }) => name !== 'time')
    .map((fact) => (fact.name === 'arg' ? { name: 'arg', terms: [fact.terms[0] as string, '$any'] } : fact));
  const key = `${plan.id} ${profile.shape} ${printFacts(facts)}`;
  let program = programs.get(key);
  if (!program) {
    program = compile(question, [...plan.facts, ...facts, ANY_TIME]);
    programs.set(key, program);
  }
  return program;
}

function compile({ policy, token, plan, profile }: Question, facts: readonly Predicate[]): Program {
  const clauses = applicable(plan.clauses, [...facts, ...authorityHeads(token)], () => false);
  const queries = clauses.flatMap((clause) => clause.queries);
  const statements = token.blocks.flatMap((block) => block.statements);
  // A chain of rules makes Biscuit run every other rule again for each link, and counting is itself quadratic.
  const unbounded = statements.some(({ kind }) => kind === 'rule') || profile.queries.length > MAX_COUNTED;
  const steps = unbounded ? (): number => Infinity : stepCounter(facts, [...clauses, ...statements]);
  const code = guardPatterns(clauses.map((clause) => clause.code).join('\n'));
  const screen = screenOf(clauses, ({ index }) =>
    ['deny', 'reject'].includes(policy.statements[index]?.kind ?? ''),
  );
  return {
    clauses,
    code,
    screen: screen.length < clauses.length ? guardPatterns(screen.join('\n')) : undefined,
    reads: new Set(
      [...queries, ...profile.queries].flatMap(({ predicates }) => predicates.map(({ name }) => name)),
    ),
    waives: clauses.some(({ head }) => head?.name === 'waived'),
    steps: steps(queries),
    tokenSteps: profile.queries.length && steps(profile.queries),
    patternTime: compilingTime(code),
  };
}

/** Joins refusing rules that differ only in their expressions, since Biscuit's cost is mostly for each rule. */
function screenOf(clauses: readonly Clause[], refuses: (clause: Clause) => boolean): string[] {
  const groups = new Map<unknown, Clause[]>();
  for (const clause of clauses) {
    const [query] = clause.queries;
    const key = query?.expressions.length && refuses(clause) ? JSON.stringify(query.predicates) : clause;
    groups.set(key, [...(groups.get(key) ?? []), clause]);
  }
  return [...groups.values()].map((group) => {
    if (group.length === 1) return (group[0] as Clause).code;
    const queries = group.flatMap((clause) => clause.queries);
    const any = queries.map(({ expressions }) => expressions.join(') && ('));
    const query = { ...(queries[0] as Query), expressions: [`(${any.join(') || (')})`] };
    return `${printStatement({ kind: 'rule', head: { name: MATCHED, terms: [`${SCREENED}`] }, queries: [query] })};`;
  });
}
