import { CrumbgateError } from '../common/errors.js';
import { isObject, type JsonObject } from '../common/json.js';
import { type Secret, spellingsOf } from '../common/redact.js';
import { widenToServer } from '../policy/classify.js';
import { type Capabilities, hasFeature } from '../protocol/capabilities.js';
import { META } from '../protocol/eras.js';
import { type Answer, metaOf } from '../protocol/messages.js';
import { UPSTREAM_METHODS } from '../protocol/methods.js';
import { applyLogLevel, converse } from '../upstreams/conversation.js';
import { UpstreamError } from '../upstreams/wire.js';
import { Interim } from './interim.js';
import { label, type Origin, secretsOf } from './label.js';
import { Refusal } from './refusal.js';
import type { Admitted } from './reserve.js';
import type { Context, Exchange } from './types.js';

/** The `forward`, `label` and `release` steps. With `unasked`, an answer that would bring a new label is empty. */
export async function forward(
  context: Context,
  exchange: Exchange,
  admitted: Admitted,
  unasked?: [],
): Promise<Answer> {
  const { server, target, place, audit } = admitted;
  const secrets = secretsOf(context, exchange.token, server);
  const origin: Origin = { token: exchange.token, target, place, audit, secrets, unasked };
  const interim = new Interim(context, exchange, admitted, origin);

  const startedAt = performance.now();
  let answer: Answer;
  try {
    answer = await send(exchange, admitted, interim, secrets, true);
  } catch (error) {
    if (!(error instanceof CrumbgateError)) throw error;
    const reason =
      error instanceof UpstreamError ? `The server ${server.name} ${error.message}.` : error.message;
    if (error.code !== 'cancelled') context.log.warn({ request: exchange.channel.requestId, audit }, reason);
    throw new Refusal(error.code, reason, { audit });
  } finally {
    if (interim.released) await interim.released;
  }
  context.meter.answered(server.name, performance.now() - startedAt);
  // Only an answer shows that the server has finished. Without one, or if this fails, the entry expires.
  if (admitted.isSend) context.ledger.endSend(audit).catch(() => {});

  if (answer.error) {
    const released = await label(context, origin, { ...answer.error });
    return released ? { error: released.payload } : { result: {} };
  }
  const asksQuestions = answer.result.resultType === 'input_required';
  if (asksQuestions) refuseUninvited(exchange, admitted, answer.result);
  const source = asksQuestions ? { ...origin, target: widenToServer(target, server.target) } : origin;
  const released = await label(context, source, answer.result);
  return { result: released ? stamp(released.payload, released.labels) : {} };
}

async function send(
  exchange: Exchange,
  admitted: Admitted,
  interim: Interim,
  secrets: Secret[],
  mayRetry: boolean,
): Promise<Answer> {
  const { token, standing, profile, channel } = exchange;
  const { upstream, server, operation, params, target, grant } = admitted;
  const { authorization } = upstream.connector;
  const credentials = authorization.fixed ?? (await authorization.forCall(grant));
  if (credentials.secrets.length > 0) secrets.push(...credentials.secrets.flatMap(spellingsOf));
  try {
    const found = upstream.pool.linkFor(profile, { token, clears: standing.clears });
    const link = found instanceof Promise ? await found : found;
    const call = {
      method: operation,
      params,
      headers: credentials.headers,
      inputSchema: target.inputSchema,
      wantsProgress: exchange.progressToken !== undefined,
      capabilities: upstream.connector.termsFor(profile).capabilities,
      logLevel: profile.logLevel,
      onInterim: (message: Parameters<Interim['pass']>[0]) => interim.pass(message, link),
      isHeld: () => interim.openQuestions > 0,
    };
    if (call.logLevel && call.logLevel !== link.logLevel && !server.settings.shared)
      await applyLogLevel(link, call);
    if (channel.cancelled) throw new UpstreamError('cancelled', 'was not called');
    const handle = converse(link, call);
    channel.onCancel = handle.cancel;
    return await handle.answer;
  } catch (error) {
    const turnedAway = error instanceof UpstreamError ? error.turnedAway : undefined;
    const retry =
      turnedAway === 'unauthorized' ? authorization.reject(credentials) : turnedAway !== undefined;
    if (retry && mayRetry) return send(exchange, admitted, interim, secrets, false);
    throw error;
  }
}

function refuseUninvited(
  { profile }: Exchange,
  { upstream, server, audit }: Admitted,
  { inputRequests }: JsonObject,
): void {
  const { capabilities } = upstream.connector.termsFor(profile);
  const questions = Object.values(isObject(inputRequests) ? inputRequests : {});
  if (profile.era === 'modern' && questions.every((question) => isInvited(question, capabilities))) return;
  throw new Refusal(
    'upstream_invalid',
    `The server ${server.name} asked for input that this client cannot be asked for.`,
    { audit },
  );
}

function isInvited(question: unknown, capabilities: Capabilities): boolean {
  const method = UPSTREAM_METHODS.get(String(isObject(question) && question.method));
  return method?.handling === 'question' && hasFeature(capabilities, method.needs);
}

/** Two keys of `_meta` are the gateway's word, whatever the upstream put there. */
function stamp(result: JsonObject, labels: readonly string[]): JsonObject {
  if (result._meta === undefined)
    return labels.length > 0 ? { _meta: { [META.labels]: labels }, ...result } : result;
  const { [META.decision]: _decision, [META.labels]: _labels, ...meta } = metaOf(result);
  if (labels.length > 0) meta[META.labels] = labels;
  return { ...result, _meta: meta };
}
