// Moves bytes with Fastify and undici, and checks nothing.
// Usage: bare-relay.js [--journal FILE] URL | bare-relay.js [--journal FILE] COMMAND...
import { spawn } from 'node:child_process';
import { parseArgs } from 'node:util';
import { fastify } from 'fastify';
import { Pool } from 'undici';
import { stdioConnection } from '../connections.js';

type Forward = (body: Buffer) => Promise<Buffer>;

function overHttp({ origin, pathname: path }: URL): Forward {
  const pool = new Pool(origin);
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  return (body) =>
    new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      pool.dispatch(
        { path, method: 'POST', headers, body },
        {
          onRequestStart: () => {},
          onResponseData: (_, chunk) => void chunks.push(chunk),
          onResponseEnd: () => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)),
          onResponseError: (_, error) => reject(error),
        },
      );
    });
}

function overStdio(command: string, args: string[]): Forward {
  const connection = stdioConnection(spawn(command, args));
  return (body) => connection.send(body.toString());
}

const { values, positionals } = parseArgs({
  options: { journal: { type: 'string' } },
  allowPositionals: true,
});
const [target = '', ...args] = positionals;
const record = values.journal ? (await import('./journal.js')).openJournal(values.journal) : undefined;
const forward = args.length === 0 ? overHttp(new URL(target)) : overStdio(target, args);

const app = fastify();
app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
app.post<{ Body: Buffer }>('/mcp', async (request, reply) => {
  if (record) await record(request.body);
  const body = await forward(request.body);
  reply.code(body.length > 0 ? 200 : 202).type('application/json');
  return body;
});
console.error(`listening on ${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp`);
