import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import type { OutgoingHttpHeaders } from 'node:http';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import { ALL_CAPABILITIES, readCapabilities } from '../protocol/capabilities.js';
import { MODERN_VERSION } from '../protocol/eras.js';
import { CONNECTION_HEADER, checkHeaders, VERSION_HEADER } from '../protocol/headers.js';
import {
  isRequest,
  type Message,
  ProtocolError,
  parseMessage,
  type Response,
  RPC,
  response,
} from '../protocol/messages.js';
import type { Relay } from '../relay/relay.js';
import type { Peer } from '../relay/types.js';
import type { VerifiedToken } from '../tokens/types.js';
import { Backlog } from './backlog.js';
import { HttpChannel } from './http-channel.js';
import { failureOf } from './http-errors.js';

// 2026-07-28 gives these errors an HTTP status of their own.
const MODERN_STATUS: Record<number, number> = {
  [RPC.methodNotFound]: 404,
  [RPC.headerMismatch]: 400,
  [RPC.missingCapability]: 400,
  [RPC.unsupportedVersion]: 400,
};

/** The token that was verified when the request's headers arrived. */
export function tokenOf(request: FastifyRequest): VerifiedToken {
  return request.getDecorator('token');
}

/** Streamable HTTP, in both eras. */
export class McpEndpoint {
  readonly #backlog: Backlog;
  readonly #ended = new LRUCache<string, true>({ max: 10_000 });

  constructor(private readonly relay: Relay) {
    this.#backlog = new Backlog(() => 2 * relay.context.settings.config.limits.response_size);
  }

  async handle(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { relay } = this;
    const token = tokenOf(request);
    const { session } = token;
    const headers: OutgoingHttpHeaders = { 'x-request-id': request.id };
    const channel = new HttpChannel(request.id, session, reply.hijack().raw, headers, this.#backlog);
    let message: Message | undefined;
    try {
      if (request.method !== 'POST') return await this.#manageConnection(request, session, channel);
      message = this.#parse(request.body);
      if (
        isRequest(message) &&
        message.method === 'initialize' &&
        request.headers[VERSION_HEADER] !== MODERN_VERSION
      ) {
        // The id holds the client's capabilities, so that any replica can serve its next request.
        headers[CONNECTION_HEADER] = `${readCapabilities(message.params?.capabilities)}.${randomUUID()}`;
      }
      const peer = this.#peerOf(request, session, headers[CONNECTION_HEADER]?.toString());
      if (isRequest(message)) {
        const { method, params } = message;
        const schema =
          method === 'tools/call' ? () => relay.inputSchemaOf(params?.name, peer.scope) : () => undefined;
        checkHeaders(request.headers, message, schema);
      }
      const answer = await relay.receive(token, peer, message, channel);
      // A cancelled request is owed no answer, and only a stream may end without one.
      if (!answer && isRequest(message)) channel.openStream();
      channel.finish(statusOf(request, answer), answer);
    } catch (thrown) {
      const { status, error, headers: challenge } = failureOf(thrown, relay.context, request.id);
      Object.assign(headers, challenge);
      channel.finish(status, response(message && isRequest(message) ? message.id : null, { error }));
    }
  }

  #parse(body: unknown): Message {
    if (!Buffer.isBuffer(body))
      throw new ProtocolError(RPC.invalidRequest, 'the body must be application/json', 415);
    if (!isUtf8(body)) throw new ProtocolError(RPC.parseError, 'the body is not valid UTF-8');
    return parseMessage(body, this.relay.context.settings.config.limits.json_depth);
  }

  /** A legacy client's GET and DELETE. */
  async #manageConnection(request: FastifyRequest, session: string, channel: HttpChannel): Promise<void> {
    const peer = this.#peerOf(request, session);
    if (request.headers[VERSION_HEADER] === MODERN_VERSION) {
      throw new ProtocolError(RPC.invalidRequest, `revision ${MODERN_VERSION} uses POST alone`, 405);
    }
    if (request.method === 'GET')
      await this.relay.listen(tokenOf(request).text, peer, channel, () => channel.openStream());
    else {
      await this.relay.disconnect(tokenOf(request).text, peer);
      if (peer.connection) this.#ended.set(`${peer.connection} ${session}`, true);
    }
    channel.finish(200);
  }

  #peerOf(request: FastifyRequest, session: string, issued?: string): Peer {
    const { server: scope } = request.params as { server?: string };
    if (scope !== undefined && !this.relay.context.fleet.upstreams.has(scope)) {
      throw new ProtocolError(RPC.invalidRequest, 'there is no server of that name', 404);
    }
    const connection = issued ?? request.headers[CONNECTION_HEADER]?.toString().slice(0, 64) ?? '';
    if (connection && this.#ended.has(`${connection} ${session}`)) {
      throw new ProtocolError(RPC.invalidRequest, 'this connection has been ended; initialize again', 404);
    }
    return { scope, connection, capabilities: Number.parseInt(connection, 10) & ALL_CAPABILITIES };
  }
}

function statusOf(request: FastifyRequest, answer?: Response): number {
  if (!answer) return 202;
  return (
    (answer.error &&
      request.headers[VERSION_HEADER] === MODERN_VERSION &&
      MODERN_STATUS[answer.error.code]) ||
    200
  );
}
