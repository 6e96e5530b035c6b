import { LRUCache } from 'lru-cache';
import { SessionBudget, stopwatch } from '../tokens/budget.js';
import { printFacts } from '../tokens/datalog.js';
import { TokenError } from '../tokens/errors.js';
import type { VerifiedToken } from '../tokens/types.js';
import { ask, decide, prepare, type Question } from './decide.js';
import { Listing } from './listing.js';
import { policyError } from './refusals.js';
import type { CallFacts, Decision, Policy, Target } from './types.js';

/** Milliseconds of one evaluation that are not charged to the session. */
const FREE_TIME = 5;
const FREE_TIME_FOR_COSTLY_TOKEN = 0.5;
const LONGEST_KEY = 4096;

function decisionCache(max: number): LRUCache<string, Decision> {
  return new LRUCache({ max, maxSize: max * 200, sizeCalculation: (_, key) => key.length });
}

/**
 * Gives the answers of {@link decide}, from a cache where it can. A key spells out everything that the
 * evaluation reads, so a change of marks, time or arguments is a new key and nothing needs invalidating.
 * Make a new Decider for a new policy.
 *
 * @example
 * const decider = new Decider(loadPolicy(config));
 * const { allowed } = decider.decide(token, facts);
 */
export class Decider {
  readonly #lasting = decisionCache(50_000);
  /** Decisions on arguments or the second seldom recur, and must not push the others out. */
  readonly #passing = decisionCache(5000);
  /** Apart, so that quick calls under a plain token earn no time for a costly one. */
  readonly #tokenBudget = new SessionBudget();
  readonly #argumentBudget = new SessionBudget();
  readonly #listing: Listing;

  constructor(readonly policy: Policy) {
    this.#listing = new Listing(policy);
  }

  decide(token: VerifiedToken, facts: CallFacts): Decision {
    if (facts.time >= token.expiresAt) return decide(this.policy, token, facts);
    try {
      const question = ask(this.policy, token, facts);
      const { plan, profile, varying, barring } = question;
      let key = `${plan.id} ${profile.shape} ${printFacts(varying)}`;
      if (barring.length > 0) key += JSON.stringify(barring.map(({ id, source }) => [id, source]));
      if (key.length > LONGEST_KEY) return this.#evaluate(question);

      const cache = varying.some(({ name }) => name === 'arg' || name === 'time')
        ? this.#passing
        : this.#lasting;
      let decision = cache.get(key);
      if (!decision) {
        decision = this.#evaluate(question);
        cache.set(key, decision);
      }
      return decision;
    } catch (error) {
      // Never cached: a time-out may be the machine's fault.
      return policyError(error, this.policy);
    }
  }

  /** For each tool, whether some arguments, time and labels could let this token call it. */
  mayUse(token: VerifiedToken, targets: readonly Target[], now: number): boolean[] {
    if (now >= token.expiresAt) return targets.map(() => false);
    // A paused session gets the list of its authority block, which appended blocks cannot make costly.
    if (token.blocks.length === 1 || this.#tokenBudget.pause(token.session, now) > 0) {
      return this.#listing.mayUse(token, targets, { appendedChecks: false });
    }
    const elapsed = stopwatch();
    const answers = this.#listing.mayUse(token, targets, { appendedChecks: true });
    this.#tokenBudget.charge(token.session, Math.max(0, elapsed() - FREE_TIME), now);
    return answers;
  }

  #evaluate(question: Question): Decision {
    const { token, time } = question;
    const { small, costlyToken, patternTime, run } = prepare(question);
    if (small) return run();
    const budget = costlyToken ? this.#tokenBudget : this.#argumentBudget;
    const pause = budget.pause(token.session, time);
    if (pause > 0) {
      throw new TokenError(
        'throttled',
        `this session's token checks or arguments take too long; wait ${pause} s`,
      );
    }
    const elapsed = stopwatch();
    try {
      return run();
    } finally {
      // A policy's own regular expressions are not the session's fault.
      const free = (costlyToken ? FREE_TIME_FOR_COSTLY_TOKEN : FREE_TIME) + patternTime;
      budget.charge(token.session, elapsed() - free, time);
    }
  }
}
