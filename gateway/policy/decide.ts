import type { LiveMark } from '../state/types.js';
import type { Predicate } from '../tokens/datalog.js';
import { evaluate, type Outcome } from '../tokens/evaluate.js';
import { markCheck } from '../tokens/marks.js';
import type { VerifiedToken } from '../tokens/types.js';
import { SENSITIVE_DATA } from '../tokens/vocabulary.js';
import { type Reads, timeFact, varyingFacts } from './call-facts.js';
import { MATCHED_QUERY } from './clauses.js';
import { SMALL_STEPS, weightOf } from './cost.js';
import { type Plan, Planner, type Profile } from './plan.js';
import { programFor, SCREENED } from './program.js';
import { policyError, refusalIn } from './refusals.js';
import type { Aim, CallFacts, Decision, Policy } from './types.js';

export { fitsDatalog } from '../tokens/datalog.js';

/** All that a decision depends on. */
export interface Question {
  readonly policy: Policy;
  readonly token: VerifiedToken;
  readonly time: number;
  readonly plan: Plan;
  readonly profile: Profile;
  readonly varying: readonly Predicate[];
  /** The live marks that stand between this call and the internet. */
  readonly barring: readonly LiveMark[];
}

/** An evaluation that is ready to run. */
export interface Trial {
  /** Its cost is small by construction, so it needs no watchdog, which would cost more than it does. */
  readonly small: boolean;
  /** The token's own rules and checks may be costly. */
  readonly costlyToken: boolean;
  readonly patternTime: number;
  run(): Decision;
}

const SMALL_TOKEN_STEPS = 100;
const WAIVED_QUERY = 'found($id) <- waived($id), live_mark($label, $source, $id)';

/**
 * Whether a token may send a message. Biscuit evaluates; whatever goes wrong refuses.
 *
 * @example
 * const decision = decide(policy, token, facts);
 * if (!decision.allowed) console.error(decision.code, decision.reason);
 */
export function decide(policy: Policy, token: VerifiedToken, facts: CallFacts): Decision {
  try {
    return prepare(ask(policy, token, facts)).run();
  } catch (error) {
    return policyError(error, policy);
  }
}

/** What is read by the rules and token checks that could apply to this aim. */
export function readsFor(policy: Policy, token: VerifiedToken, aim: Aim): Reads {
  const planner = Planner.of(policy);
  return planner.withToken(planner.readsFor(aim), planner.profile(token), aim);
}

export function ask(policy: Policy, token: VerifiedToken, call: CallFacts): Question {
  const planner = Planner.of(policy);
  const plan = planner.plan(call);
  const profile = planner.profile(token);
  const varying = varyingFacts(call, planner.withToken(plan.reads, profile, call), policy.timezone);
  const barring = call.can.includes('internet')
    ? call.marks.filter(({ label }) => label === SENSITIVE_DATA)
    : [];
  return { policy, token, time: call.time, plan, profile, varying, barring };
}

export function prepare(question: Question): Trial {
  const { policy, token, plan, varying, barring } = question;
  const program = programFor(question);
  const weight = weightOf(varying);
  const costlyToken = program.tokenSteps > SMALL_TOKEN_STEPS;
  const small = !costlyToken && (program.steps + program.tokenSteps) * weight <= SMALL_STEPS;

  const evaluateWith = (code: string): Outcome =>
    evaluate({
      token,
      program: [code],
      code: barring.map(({ id }) => markCheck(id)).join('\n'),
      facts: [
        timeFact(question.time),
        ...plan.facts.filter(({ name }) => program.reads.has(name) || name === 'internet'),
        ...varying,
      ],
      queries: program.waives ? [MATCHED_QUERY, WAIVED_QUERY] : [MATCHED_QUERY],
      timeLimit: small ? Infinity : policy.timeLimit,
    });
  const run = (): Decision => {
    const screened = program.screen === undefined ? undefined : evaluateWith(program.screen);
    const settled = screened && !screened.answers[0]?.some(([index]) => Number(index) === SCREENED);
    const outcome = settled ? screened : evaluateWith(program.code);
    const waived = (outcome.answers[1] ?? []).map(([id]) => String(id)).sort();
    return refusalIn(outcome, program.clauses, question) ?? { allowed: true, waived };
  };
  return { small, costlyToken, patternTime: program.patternTime, run };
}
