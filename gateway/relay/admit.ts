import { isObject, type JsonObject, stringsIn } from '../common/json.js';
import { holdsSecret } from '../common/redact.js';
import { judge, pin } from '../policy/judge.js';
import { placeOfCall } from '../taint/store-place.js';
import { recallOf } from './memory.js';
import { type Grounds, refuse, tokenSecret } from './record.js';
import { type Admitted, Overtaken, reserve } from './reserve.js';
import type { Caller, Context, Outbound } from './types.js';

const NO_ARGUMENTS: JsonObject = Object.freeze({});

/** The `pin` and `decide` steps, and on to `reserve`. Throws a `Refusal`, which is on record too. */
export async function admit(context: Context, caller: Caller, outbound: Outbound): Promise<Admitted> {
  const { settings, ledger } = context;
  const { token, standing } = caller;
  const { operation, target, server } = outbound;
  const given = argumentsOf(outbound);
  const answers = outbound.params.inputResponses ?? outbound.params.result ?? outbound.params.error;
  const pinned =
    screen(context, caller, outbound) ?? pin(settings, { token, operation, target, args: given, answers });
  if ('code' in pinned) throw await refuse(context, caller, { operation, target, args: given }, pinned);

  const { args } = pinned;
  const isChanged = operation === 'tools/call' && args !== given;
  const params = isChanged ? { ...outbound.params, arguments: args } : outbound.params;
  const place = placeOfCall(target, server.settings, args);
  const stored = place && target.can.includes('internet') ? await ledger.storedLabels(place) : [];
  const taint = { marks: standing.marks, endedMarks: standing.endedMarks, stored };
  const proposal = { token, operation, target, args, answers, recalls: recallOf(context, caller) };
  const verdict = judge(settings, proposal, taint, Date.now());
  try {
    return await reserve(context, caller, { outbound, given, params, place, stored, verdict });
  } catch (error) {
    if (error instanceof Overtaken) return admit(context, caller, outbound);
    throw error;
  }
}

/** What refuses a message whatever it is for. */
function screen(
  { rates, settings }: Context,
  { token }: Caller,
  { params, server }: Outbound,
): Grounds | undefined {
  const rate = settings.config.limits.calls_per_minute;
  if (!rates.allows(token.session, rate, Date.now())) {
    const reason = `This session is over ${rate} calls a minute (limits.calls_per_minute). Wait, then try again.`;
    return { code: 'rate_limited', reason };
  }
  if (!server.settings.roots && namesRoots(params.inputResponses)) {
    return { code: 'invalid_arguments', reason: 'This server is not configured to be told of roots.' };
  }
  if (!holdsSecret(stringsIn(params), [tokenSecret(token)])) return undefined;
  return {
    code: 'invalid_arguments',
    reason: "The message holds the session's token, which never goes to a server.",
  };
}

/** A modern client can send the answer to a question that was never relayed. */
function namesRoots(inputResponses: unknown): boolean {
  return (
    isObject(inputResponses) &&
    Object.values(inputResponses).some((answer) => isObject(answer) && 'roots' in answer)
  );
}

/** What `arg` facts are made of: a tool's or a prompt's arguments, or a resource's URI. */
function argumentsOf({ params }: Outbound): JsonObject {
  if (typeof params.uri === 'string') return { uri: params.uri };
  return isObject(params.arguments) ? params.arguments : NO_ARGUMENTS;
}
