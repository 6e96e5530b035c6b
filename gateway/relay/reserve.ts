import { setTimeout as delay } from 'node:timers/promises';
import { canonicalJson, type JsonObject } from '../common/json.js';
import { redact } from '../common/redact.js';
import { writes } from '../policy/classify.js';
import type { Verdict } from '../policy/judge.js';
import type { Send, SourcedLabel, StorePlace } from '../state/types.js';
import { labelsOfWrite } from '../taint/write-labels.js';
import type { Grant } from '../upstreams/authorization.js';
import { firstCallDigests } from './memory.js';
import { decisionEntry, type Grounds, refuse, type Subject } from './record.js';
import type { Refusal } from './refusal.js';
import type { Caller, Context, Outbound } from './types.js';

const POLL_MS = 20;

/** A write labelled the call's store after the call was judged. Nothing is on record, and it must be judged again. */
export class Overtaken extends Error {}

export interface Judged {
  readonly outbound: Outbound;
  /** The arguments as the agent gave them. */
  readonly given: JsonObject;
  /** All that would go out, after pins and defaults. */
  readonly params: JsonObject;
  readonly place?: StorePlace;
  readonly stored: readonly SourcedLabel[];
  readonly verdict: Verdict;
}

/** A message that is allowed and on record, with the params that were judged. */
export interface Admitted extends Outbound {
  readonly audit: number;
  readonly grant: Grant;
  readonly place?: StorePlace;
  /** Labelled writes to its store wait for its answer. */
  readonly isSend: boolean;
}

/** The `reserve` step. A message passes if it is allowed, observed, or can use up an approval. */
export function reserve(context: Context, caller: Caller, judged: Judged): Promise<Admitted> {
  const { decision, observed } = judged.verdict;
  if (!decision.allowed && !observed) return commitIfApproved(context, caller, judged, decision);
  const waived = decision.allowed ? decision.waived : markIds(judged);
  return commit(context, caller, judged, waived) as Promise<Admitted>;
}

async function commitIfApproved(
  context: Context,
  caller: Caller,
  judged: Judged,
  decision: Grounds,
): Promise<Admitted> {
  const { ifApproved, facts } = judged.verdict;
  if (judged.outbound.final || !ifApproved?.allowed)
    throw await refuse(context, caller, subjectOf(judged), decision);

  // With the marks in it, an approval does not outlast the taint that its approver was shown.
  const { operation, server } = judged.outbound;
  const digest = context.hashArguments(
    canonicalJson([operation, server.name, judged.params, markIds(judged)]),
  );
  const approved = { ...judged, verdict: { ...judged.verdict, facts: { ...facts, approved: true } } };
  const admitted = await commit(context, caller, approved, ifApproved.waived, digest);
  if (admitted) return admitted;
  throw await requestApproval(context, caller, judged, decision, digest);
}

/** One transaction. Resolves to nothing when the approval that it needs is not there. */
async function commit(
  context: Context,
  caller: Caller,
  judged: Judged,
  waived: readonly string[],
  approvalDigest?: string,
): Promise<Admitted | undefined> {
  const { token, standing } = caller;
  const { outbound, given, params, place, verdict } = judged;
  const { operation, upstream, server, target } = outbound;
  const budget = context.settings.config.limits.writes_per_session;
  const isWrite = writes(verdict.facts.can);
  const outcome = verdict.observed ? 'observed' : 'allowed';
  const code = verdict.observed && !verdict.decision.allowed ? verdict.decision.code : undefined;
  const leavesLabels = isWrite && place && standing.marks.length > 0;
  const send = sendOf(context, judged);

  const reserved = await context.ledger.reserve({
    session: token.session,
    user: token.user,
    entry: decisionEntry(context, caller, subjectOf(judged), outcome, code),
    writeBudget: isWrite ? budget : undefined,
    leaves: leavesLabels ? { place, labels: labelsOfWrite(standing.marks) } : undefined,
    send,
    approvalDigest,
    remembers: outbound.final ? undefined : firstCallDigests(context, caller, given),
  });
  if ('refused' in reserved) {
    if (reserved.refused === 'no_approval') return undefined;
    if (reserved.refused === 'overtaken') throw new Overtaken();
    const reason = `This session has used all ${budget} of its writes (limits.writes_per_session).`;
    throw await refuse(context, caller, subjectOf(judged), { code: 'write_budget', reason });
  }

  const { audit } = reserved;
  context.log.debug({ request: caller.channel?.requestId, audit, code }, outcome);
  context.meter.decided(outcome, code, server.name);
  if (leavesLabels) {
    const write = { place, audit, during: outbound.during };
    while (!caller.channel?.cancelled && (await context.ledger.hasSendAhead(write))) await delay(POLL_MS);
  }
  const grant = {
    token,
    tool: target.tool,
    marks: standing.marks,
    waived: [...waived, ...standing.endedMarks],
  };
  const aim = target.settings.vouches && !isWrite ? { sent: params, ...target } : target;
  return {
    operation,
    upstream,
    server,
    target: aim,
    params,
    audit,
    grant,
    place,
    isSend: send !== undefined,
  };
}

function sendOf({ settings }: Context, { place, stored, verdict: { facts } }: Judged): Send | undefined {
  const isSend = place && facts.operation === 'tools/call' && facts.can.includes('internet');
  if (!isSend || !settings.config.writableStores.includes(place.store)) return undefined;
  return { place, judgedOn: stored, lifetime: settings.config.limits.upstream_silence };
}

async function requestApproval(
  context: Context,
  caller: Caller,
  judged: Judged,
  grounds: Grounds,
  digest: string,
): Promise<Refusal> {
  const { config, secrets } = context.settings;
  const {
    params,
    verdict: { facts },
  } = judged;
  const isPlainCall =
    facts.tool !== undefined && Object.keys(params).every((key) => key === 'name' || key === 'arguments');
  // A pinned argument may be a credential.
  const shown = redact(isPlainCall ? facts.args : params, secrets);
  const { expires_after: lifetime, max_pending: maxPending } = config.approvals;
  const request = { digest, arguments: shown, marks: facts.marks, lifetime, maxPending };
  const refusal = await refuse(context, caller, subjectOf(judged), grounds, request);
  refusal.shown = {
    target: `${facts.server}/${facts.tool ?? facts.operation}`,
    why: grounds.reason,
    arguments: shown,
  };
  return refusal;
}

function subjectOf({ outbound: { operation, target }, verdict }: Judged): Subject {
  return { operation, target, args: verdict.facts.args, verdict };
}

function markIds({ verdict }: Judged): string[] {
  return verdict.facts.marks.map(({ id }) => id).sort();
}
