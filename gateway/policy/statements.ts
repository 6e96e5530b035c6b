import { suggest } from '../common/suggest.js';
import { type Predicate, predicatesOf, type Query, quote, variablesIn } from '../tokens/datalog.js';
import { evaluate } from '../tokens/evaluate.js';
import { originOf, VOCABULARY } from '../tokens/vocabulary.js';
import { patternsIn } from './patterns.js';
import type { PolicyProblem, PolicyStatement } from './types.js';

/** Biscuit stops at 1,000 facts, and the token and the call need room too. */
const MAX_FACTS = 700;

/** For each name that something supplies, the numbers of terms that it comes with. */
type Arities = Map<string, Set<number>>;

/** What is wrong with statements that parse. `declared` holds the issuer's own facts. */
export function problemsIn(
  statements: readonly PolicyStatement[],
  declared: Readonly<Record<string, number>>,
): PolicyProblem[] {
  const arities = aritiesOf(statements, declared);
  const refusing = refusingStatements(statements);
  const firstExcess = statements.filter(({ kind }) => kind === 'fact')[MAX_FACTS];
  return statements.flatMap((statement) => {
    const errors = [
      statement.head && headProblem(statement.head, arities),
      ...statement.queries.flatMap(queryProblems),
      statement === firstExcess &&
        `a policy may state at most ${MAX_FACTS} facts; put a long list in one set, as in hosts({"a", "b"})`,
    ];
    const unmatched = predicatesOf(statement).map((predicate) => nameProblem(predicate, arities));
    const report = (severity: PolicyProblem['severity'], messages: unknown[]): PolicyProblem[] =>
      [...new Set(messages)]
        .filter((message) => typeof message === 'string')
        .map((message) => ({ severity, file: statement.file, line: statement.line, message }));
    return [...report('error', errors), ...report(refusing.has(statement) ? 'error' : 'warning', unmatched)];
  });
}

export function didYouMean(name: string, candidates: Iterable<string>): string {
  const nearest = suggest(name, candidates);
  return nearest === undefined ? '' : `; did you mean ${nearest}?`;
}

function aritiesOf(
  statements: readonly PolicyStatement[],
  declared: Readonly<Record<string, number>>,
): Arities {
  const arities: Arities = new Map();
  const add = (name: string, arity: number): unknown =>
    arities.set(name, new Set(arities.get(name)).add(arity));
  for (const { name, arity, origin } of VOCABULARY) if (origin !== 'mark') add(name, arity);
  for (const [name, arity] of Object.entries(declared)) if (!originOf(name)) add(name, arity);
  for (const { head } of statements) if (head && !originOf(head.name)) add(head.name, head.terms.length);
  return arities;
}

/** Statements that refuse, and the rules that feed them: a slip in one of these would allow in silence. */
function refusingStatements(statements: readonly PolicyStatement[]): Set<PolicyStatement> {
  const refusing = new Set(statements.filter(({ kind }) => ['deny', 'reject', 'check_all'].includes(kind)));
  const read = new Set<string>();
  for (const statement of refusing) {
    for (const { name } of predicatesOf(statement)) {
      if (read.has(name)) continue;
      read.add(name);
      for (const rule of statements) if (rule.head?.name === name) refusing.add(rule);
    }
  }
  return refusing;
}

function headProblem(head: Predicate, arities: Arities): string | undefined {
  const origin = originOf(head.name);
  if (origin !== 'supplied' && origin !== 'mark') return nameProblem(head, arities);
  return `${head.name} comes from the gateway, so no policy may state or derive it`;
}

function nameProblem({ name, terms }: Predicate, arities: Arities): string | undefined {
  const known = arities.get(name);
  if (known?.has(terms.length)) return undefined;
  if (known) {
    const signatures = VOCABULARY.filter((word) => word.name === name).map(({ signature }) => signature);
    const usage = signatures.length > 0 ? `; write ${signatures.join(' or ')}` : '';
    return `${name} takes ${[...known].join(' or ')} term(s), not ${terms.length}${usage}`;
  }
  if (name === 'mark') return 'policies cannot see mark; did you mean live_mark($label, $source, $id)?';
  const advice =
    didYouMean(name, arities.keys()) || '; if tokens carry it, declare it under "facts" in the config';
  return `nothing supplies ${name}, so this never matches${advice}`;
}

function queryProblems({ predicates, expressions, scopes }: Query): string[] {
  const bound = predicates.flatMap(({ terms }) => terms);
  const unbound = expressions.flatMap(variablesIn).filter((variable) => !bound.includes(variable));
  const patterns = expressions.flatMap(patternsIn);
  return [
    ...(scopes.length > 0 ? ['a policy cannot use "trusting": it believes the authority block alone'] : []),
    ...unbound.map((variable) => `${variable} is not bound by any predicate`),
    ...patterns.filter(isBroken).map((pattern) => `${quote(pattern)} is not a valid regular expression`),
  ];
}

/** Biscuit takes a broken pattern for one that matches nothing. With an empty alternative, a sound one matches. */
function isBroken(pattern: string): boolean {
  return !evaluate({ code: `check if "".matches(${quote(`|${pattern}`)});`, timeLimit: Infinity }).allowed;
}
