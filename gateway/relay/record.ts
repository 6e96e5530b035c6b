import { canonicalJson, type JsonObject } from '../common/json.js';
import { redact, type Secret } from '../common/redact.js';
import { readsFor } from '../policy/decide.js';
import { labelsOf, type Verdict } from '../policy/judge.js';
import { recordFacts } from '../policy/recorded-facts.js';
import type { Target } from '../policy/types.js';
import type { ApprovalRequest, AuditEntry } from '../state/types.js';
import type { VerifiedToken } from '../tokens/types.js';
import { Refusal, type RefusalDetails } from './refusal.js';
import type { Caller, Context } from './types.js';

const MAX_NAME_LENGTH = 200;

/** What is known of a message when it is decided. */
export interface Subject {
  readonly operation: string;
  readonly target?: Target;
  /** A name that the agent gave, and that nothing answers to. */
  readonly unknownName?: string;
  readonly args?: JsonObject;
  readonly verdict?: Verdict;
}

export interface Grounds extends RefusalDetails {
  readonly code: string;
  readonly reason: string;
}

/** A token as it may stand inside other text, where its padding is often lost. */
export function tokenSecret({ text }: VerifiedToken): string {
  return text.slice(0, -2);
}

export function secretsFor({ settings }: Context, token: VerifiedToken): Secret[] {
  return [tokenSecret(token), ...settings.secrets];
}

export function decisionEntry(
  context: Context,
  caller: Caller,
  subject: Subject,
  outcome: string,
  code?: string,
): AuditEntry {
  const { token, standing } = caller;
  const { operation, target, unknownName, args, verdict } = subject;
  const { policy } = context.settings;
  const rule = verdict && !verdict.decision.allowed && code ? verdict.decision.rule : undefined;
  const named = args && target?.settings.audit_arguments.filter((name) => Object.hasOwn(args, name));
  const agentText = (text: string): string =>
    redact(text, secretsFor(context, token)).slice(0, MAX_NAME_LENGTH);
  return {
    kind: 'decision',
    outcome,
    user: token.user,
    session: token.session,
    token: token.id,
    operation: target ? operation : agentText(operation),
    server: target?.server,
    tool: unknownName === undefined ? target?.tool : agentText(unknownName),
    code,
    rule: rule && `${rule.file}:${rule.line}`,
    labels: labelsOf(verdict?.facts.marks ?? standing.marks),
    policy: policy.hash,
    argumentsHash: args && context.hashArguments(canonicalJson(args)),
    arguments: named?.length
      ? redact(Object.fromEntries(named.map((name) => [name, args?.[name]])), secretsFor(context, token))
      : undefined,
    details: verdict && recordFacts(verdict.facts, readsFor(policy, token, verdict.facts).names),
  };
}

/** Puts a refusal on record, and returns it for throwing. */
export async function refuse(
  context: Context,
  caller: Caller,
  subject: Subject,
  { code, reason, rpcCode, uri }: Grounds,
  request?: ApprovalRequest,
): Promise<Refusal> {
  const entry = decisionEntry(context, caller, subject, 'refused', code);
  const recorded = await context.ledger.refuse(caller.token, entry, request);
  context.log.debug({ request: caller.channel?.requestId, audit: recorded.audit, code }, 'refused');
  context.meter.decided('refused', code, subject.target?.server);
  const capped = request && !recorded.approval;
  const note = capped ? ` ${request.maxPending} calls already await approval (approvals.max_pending).` : '';
  return new Refusal(code, reason + note, { rpcCode, uri, ...recorded });
}
