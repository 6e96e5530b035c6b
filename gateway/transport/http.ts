import { randomBytes } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Gathering } from '../common/gathering.js';
import { stringifyJson } from '../common/json.js';
import { bearerToken } from '../guard/bearer.js';
import { CONNECTION_HEADER, VERSION_HEADER } from '../protocol/headers.js';
import { ProtocolError, RPC, response } from '../protocol/messages.js';
import type { Relay } from '../relay/relay.js';
import { failureOf, METADATA_PATH } from './http-errors.js';
import { createHttpServer } from './listen.js';
import { McpEndpoint, tokenOf } from './mcp-endpoint.js';

/** The agents' listener. `isReady` rejects while the state cannot be reached. */
export function createAgentServer(relay: Relay, isReady: () => Promise<unknown>): FastifyInstance {
  const { context } = relay;
  const { config } = context.settings;
  const instance = randomBytes(3).toString('hex');
  let requests = 0;
  const app = createHttpServer(config, {
    bodyLimit: config.limits.request_size,
    exposeHeadRoutes: false,
    genReqId: () => `${instance}-${++requests}`,
    http: { maxHeaderSize: Math.max(16_384, 2 * config.limits.token_size + 8192) },
  } as Parameters<typeof createHttpServer>[1]);

  app.decorateRequest('token', null);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, body, done) =>
    done(null, body),
  );
  app.setErrorHandler((thrown, request, reply) => {
    const { status, error, headers = {} } = failureOf(thrown, context, request.id);
    // Fastify would hang up on a body that is too large, and a client that is still sending would then get a
    // broken pipe for an answer. Node discards the rest instead, for at most the time that a request may take.
    reply
      .removeHeader('connection')
      .code(status)
      .headers(headers)
      .type('application/json')
      .send(stringifyJson(response(null, { error })));
  });

  function checkOrigin({ headers: { origin } }: FastifyRequest, { raw }: FastifyReply): void {
    if (origin === undefined) return;
    if (!context.settings.config.origins.includes(origin)) {
      throw new ProtocolError(RPC.invalidRequest, 'this Origin is not listed in `origins`', 403);
    }
    raw.setHeader('access-control-allow-origin', origin);
    raw.setHeader(
      'access-control-expose-headers',
      `${CONNECTION_HEADER}, ${VERSION_HEADER}, www-authenticate`,
    );
    raw.setHeader('vary', 'origin');
  }

  const arrivals = new Gathering();
  // Before the body is read, so that a stranger costs the gateway nothing.
  async function onRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    await arrivals.join();
    checkOrigin(request, reply);
    // Never from a cookie or a query, which a browser would send unasked.
    request.setDecorator('token', relay.verify(bearerToken(request.headers.authorization)));
  }

  const endpoint = new McpEndpoint(relay);
  for (const url of ['/mcp', '/mcp/:server']) {
    app.route({
      url,
      method: ['POST', 'GET', 'DELETE'],
      onRequest,
      handler: (request, reply) => endpoint.handle(request, reply),
    });
  }
  app.get('/v1/session', { onRequest }, async (request, reply) => {
    reply.header('cache-control', 'no-store');
    return relay.describeSession(tokenOf(request).text);
  });
  app.options('/*', (request, reply) => {
    checkOrigin(request, reply);
    reply.header('access-control-allow-methods', 'GET, POST, DELETE');
    reply.header(
      'access-control-allow-headers',
      request.headers['access-control-request-headers'] ?? 'authorization',
    );
    reply.code(204).send();
  });

  app.get('/healthz', async () => ({ status: 'ok' }));
  app.get('/readyz', async (_request, reply) => {
    const ready = await isReady().then(
      () => true,
      () => false,
    );
    return ready ? { status: 'ready' } : reply.code(503).send({ status: 'the state cannot be reached' });
  });
  for (const url of [METADATA_PATH, `${METADATA_PATH}/*`]) {
    app.get(url, (_request, reply) => {
      const { public_url: resource, authorization_servers } = context.settings.config;
      if (!resource) return reply.callNotFound();
      const issuers = authorization_servers.length > 0 ? { authorization_servers } : {};
      return reply.send({
        resource,
        ...issuers,
        bearer_methods_supported: ['header'],
        resource_name: 'Crumbgate',
      });
    });
  }
  return app;
}
