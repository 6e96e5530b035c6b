import type { JsonObject } from '../common/json.js';
import type { Config } from '../config/schema.js';
import type { LiveMark, SourcedLabel } from '../state/types.js';
import { withStored } from '../taint/write-labels.js';
import { predicatesOf } from '../tokens/datalog.js';
import type { VerifiedToken } from '../tokens/types.js';
import { settleArguments } from './arguments.js';
import { Decider } from './cache.js';
import { readsArgument } from './call-facts.js';
import { fitsDatalog, readsFor } from './decide.js';
import { loadPolicy } from './load.js';
import { createTraits } from './traits.js';
import type { CallFacts, Decision, Policy, Surroundings, Target } from './types.js';

/** Everything that judging needs of a configuration. The live path and the workbench both judge through it. */
export interface Rulebook {
  readonly config: Config;
  readonly policy: Policy;
  readonly decider: Decider;
  readonly traits: ReturnType<typeof createTraits>;
  /** Whether a rule reads `named_first`. If none does, no session's first call is remembered. */
  readonly readsFirstCall: boolean;
}

export interface Proposal extends Surroundings {
  readonly token: VerifiedToken;
  readonly operation: string;
  readonly target: Target;
  readonly args: JsonObject;
}

export interface Taint {
  readonly marks: readonly LiveMark[];
  readonly endedMarks: readonly string[];
  /** What earlier writes left where this call is aimed. */
  readonly stored: readonly SourcedLabel[];
}

export interface Verdict {
  readonly facts: CallFacts;
  readonly decision: Decision;
  /** Refused, but under `observe`, so it goes ahead. */
  readonly observed: boolean;
  /** For a refusal: the decision on the same call with `approved(true)`. */
  readonly ifApproved?: Decision;
}

export function openRulebook(config: Config, policy = loadPolicy(config)): Rulebook {
  const readsFirstCall = policy.statements.flatMap(predicatesOf).some(({ name }) => name === 'named_first');
  return { config, policy, decider: new Decider(policy), traits: createTraits(config), readsFirstCall };
}

/** The `pin` step: the arguments that would go out, or why the call is refused before any rule is read. */
export function pin(
  { config, policy }: Rulebook,
  { token, operation, target, args, answers }: Proposal,
): { args: JsonObject } | { code: string; reason: string } {
  if (!target.enabled)
    return { code: 'disabled', reason: "This tool is switched off in the gateway's configuration." };
  const reads = readsFor(policy, token, { operation, server: target.server, tool: target.tool });
  return settleArguments(target, args, {
    limits: config.limits,
    answers,
    reads: (name) => readsArgument(reads, name),
    named: reads.namedKeys,
    fits: fitsDatalog,
  });
}

/** The `decide` step, on pinned arguments. */
export function judge(book: Rulebook, proposal: Proposal, taint: Taint, now: number): Verdict {
  const { token, operation, target, args } = proposal;
  const { names } = readsFor(book.policy, token, { operation, server: target.server, tool: target.tool });
  const { can, destination, namedFirst, links, scriptContent } = book.traits(
    target,
    args,
    (predicate) => names.has(predicate),
    proposal,
  );
  return judgeFacts(book, token, {
    time: now,
    operation,
    server: target.server,
    tool: target.tool,
    can,
    destination,
    namedFirst,
    links,
    scriptContent,
    ownData: target.settings.own_data,
    marks: can.includes('internet') ? withStored(taint.marks, taint.stored) : taint.marks,
    endedMarks: taint.endedMarks,
    args,
    approved: false,
  });
}

export function judgeFacts({ config, decider }: Rulebook, token: VerifiedToken, facts: CallFacts): Verdict {
  const decision = decider.decide(token, facts);
  if (decision.allowed || decision.code === 'policy_error') return { facts, decision, observed: false };
  // Rights and a token's own checks are the issuer's and the holder's word, which no roll-out setting overrides.
  const observable =
    decision.code === 'tainted' || (decision.code === 'policy' && decision.rule !== undefined);
  if (observable && isObserved(config, token.roles, facts.server, facts.time))
    return { facts, decision, observed: true };
  return {
    facts,
    decision,
    observed: false,
    ifApproved: decider.decide(token, { ...facts, approved: true }),
  };
}

export function isObserved(
  { observe }: Config,
  roles: readonly string[],
  server: string,
  now: number,
): boolean {
  return observe.some(
    (entry) =>
      now < entry.until.getTime() &&
      (entry.role === undefined || roles.includes(entry.role)) &&
      (entry.server === undefined || entry.server === server),
  );
}

/** The distinct labels, sorted. */
export function labelsOf(marks: readonly { readonly label: string }[]): string[] {
  const labels = marks.map(({ label }) => label);
  return labels.length > 1 ? [...new Set(labels)].sort() : labels;
}
