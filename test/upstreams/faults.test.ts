import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { ToolListChangedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { beforeAll, describe, expect, test } from 'vitest';
import { scratchFolder } from '../support/cli.js';
import {
  CLEAN,
  decisionOf,
  INTERNET,
  isRunning,
  SENSITIVE,
  STDIO_SERVER,
  startGateway,
  stdioServer,
  textOf,
} from '../support/gateway.js';
import { gate, say, startUpstream } from '../support/upstream.js';

const tool = (name) => ({ name, inputSchema: { type: 'object' } });
const rawResult =
  (text) =>
  (_args, { id, response }) =>
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(`{"jsonrpc":"2.0","id":${id},"result":${text}}`);
const pidsIn = (transcript) => readFileSync(transcript, 'utf8').match(/(?<=^pid )\d+/gm);

describe('the catalogue', () => {
  const LONG_SERVER = 's'.repeat(30);
  const LONG_TOOLS = [`${'t'.repeat(39)}1`, `${'t'.repeat(39)}2`, 'with.dot', 'with dot'];
  const ODD = {
    inputSchema: { type: 'object', oneOf: [{ required: ['a'] }, { required: ['b'] }] },
    outputSchema: { type: 'object' },
    annotations: { vendorHint: 1 },
    'x-unknown': [1],
  };
  let gateway;
  let long;

  beforeAll(async () => {
    const pages = ({ cursor }) =>
      cursor ? { tools: [tool('second')] } : { tools: [tool('first')], nextCursor: '2' };
    const paged = await startUpstream({ methods: { 'tools/list': pages } });
    const looping = await startUpstream({
      methods: { 'tools/list': () => ({ tools: [tool('only')], nextCursor: 'same' }) },
    });
    long = await startUpstream({
      tools: Object.fromEntries(LONG_TOOLS.map((name) => [name, () => say(name)])),
    });
    const odd = await startUpstream({ tools: { odd: ODD } });
    const servers = { paged, looping, [LONG_SERVER]: long, odd };
    gateway = await startGateway(
      {
        policies: ['names.datalog'],
        servers: Object.fromEntries(
          Object.entries(servers).map(([name, { url }]) => [name, { url, ...CLEAN }]),
        ),
      },
      { files: { 'names.datalog': `deny if role("guest"), tool("${LONG_TOOLS[1]}");` } },
    );
  });

  test('follows pages, and ends a cursor that repeats with a warning', async () => {
    const names = await gateway.tools(gateway.token());
    expect(names.filter((name) => /^(paged|looping)/.test(name))).toEqual([
      'paged__first',
      'paged__second',
      'looping__only',
    ]);
    expect(gateway.log).toContain('repeats a cursor');
  });

  test('gives long and odd names a stable, unique, valid form, while policy sees the real name', async () => {
    const listLong = async () =>
      (await gateway.tools(gateway.token())).filter((name) => name.startsWith(LONG_SERVER));
    const names = await listLong();
    expect(new Set(names).size).toBe(LONG_TOOLS.length);
    for (const [index, name] of names.entries()) {
      expect(name).toMatch(/^[\w-]{1,64}$/);
      expect(textOf(await gateway.call(gateway.token(), name))).toBe(LONG_TOOLS[index]);
    }
    const calls = long.got().length;
    expect(decisionOf(await gateway.call(gateway.token({ roles: ['guest'] }), names[1])).code).toBe('policy');
    expect(long.got().length).toBe(calls);
    await gateway.stop();
    await gateway.start();
    expect(await listLong()).toEqual(names);
  });

  test('passes a definition on unchanged', async () => {
    const { result } = await gateway.request(gateway.token(), 'tools/list', {}, { path: '/mcp/odd' });
    expect(result.tools).toEqual([{ name: 'odd', ...ODD }]);
  });

  test.each([['legacy'], ['modern']])(
    'refreshes when a %s server announces a tool, and tells clients',
    async (era) => {
      const upstream = await startUpstream({ tools: { old: () => say('old') }, stateful: true, eras: [era] });
      const own = await startGateway({ servers: { up: { url: upstream.url, ...CLEAN, lock: false } } });
      const client = await own.connect(own.token());
      await client.listTools();
      let told = false;
      // The notice of the gateway's first listing may still be on its way.
      client.setNotificationHandler(ToolListChangedNotificationSchema, async () => {
        if ((await client.listTools()).tools.some(({ name }) => name === 'up__added')) told = true;
      });
      upstream.tools.added = () => say('added');
      await expect.poll(() => upstream.broadcast('notifications/tools/list_changed') ?? told).toBe(true);
      expect(textOf(await client.callTool({ name: 'up__added' }))).toBe('added');
    },
  );
});

describe('messages', () => {
  let gateway;
  let http;
  let transcript;
  const never = gate();

  beforeAll(async () => {
    transcript = join(scratchFolder(), 'transcript');
    http = await startUpstream({
      tools: {
        echo: ({ text }) => say(text),
        slow: async ({ ms }, call) => {
          call.progress(1);
          call.progress(2);
          await (ms === undefined ? never.opened : delay(ms));
          return say('done');
        },
        raw: async ({ text, byteByByte }, call) => {
          if (!byteByByte) return rawResult(text)({}, call);
          call.response.writeHead(200, { 'content-type': 'text/event-stream' });
          for (const byte of Buffer.from(`data: {"jsonrpc":"2.0","id":${call.id},"result":${text}}\n\n`)) {
            call.response.write(Buffer.of(byte));
            await delay(1);
          }
          call.response.end();
        },
      },
    });
    const servers = { http: { url: http.url, ...CLEAN }, stdio: { ...stdioServer(transcript), ...CLEAN } };
    gateway = await startGateway({ servers, limits: { response_size: '64KiB' } });
  });

  describe.each(['http', 'stdio'])('over %s', (server) => {
    const received = () =>
      server === 'http' ? http.received.map(({ body }) => body).join('\n') : readFileSync(transcript, 'utf8');

    test("progress reaches its caller alone, with the caller's token, before the result", async () => {
      const token = gateway.token();
      const slow = (_meta) =>
        gateway.request(token, 'tools/call', { name: `${server}__slow`, arguments: { ms: 50 }, _meta });
      const [first, second, silent] = await Promise.all([
        slow({ progressToken: 'p' }),
        slow({ progressToken: 'p' }),
        slow(),
      ]);
      const reports = [1, 2].map((progress) => ({ progressToken: 'p', progress }));
      for (const { interim } of [first, second]) expect(interim.map(({ params }) => params)).toEqual(reports);
      expect([silent.interim, textOf(silent.result)]).toEqual([[], 'done']);
    });

    test('large integers keep their digits in both directions', async () => {
      const text = JSON.stringify(
        '{"content":[],"structuredContent":{"n":9007199254740993,"x":0.10000000000000000001}}',
      );
      const params = `{"name":"${server}__raw","arguments":{"n":-9007199254740993,"text":${text}}}`;
      const response = await gateway.post(
        gateway.token(),
        `{"jsonrpc":"2.0","id":9007199254740997,"method":"tools/call","params":${params}}`,
      );
      expect(await response.text()).toBe(
        `{"jsonrpc":"2.0","id":9007199254740997,"result":${JSON.parse(text)}}`,
      );
      expect(received()).toContain('"n":-9007199254740993');
    });

    test('text that arrives a byte at a time is exact', async () => {
      const result = await gateway.call(gateway.token(), `${server}__raw`, {
        text: JSON.stringify(say('€🙂')),
        byteByByte: true,
      });
      expect(textOf(result)).toBe('€🙂');
    });

    test('parallel calls with one id each get their own answer', async () => {
      const token = gateway.token();
      const send = async (name, args) =>
        (
          await gateway.post(token, {
            id: 1,
            method: 'tools/call',
            params: { name: `${server}__${name}`, arguments: args },
          })
        ).json();
      const answers = await Promise.all([send('slow', { ms: 200 }), send('echo', { text: 'fast' })]);
      expect(answers.map(({ id, result }) => [id, textOf(result)])).toEqual([
        [1, 'done'],
        [1, 'fast'],
      ]);
    });

    test("a cancellation reaches the upstream under the upstream's id, without its reason", async () => {
      const client = await gateway.connect(gateway.token());
      const abort = new AbortController();
      const marker = crypto.randomUUID();
      const onprogress = () => abort.abort('a private reason');
      await expect(
        client.callTool({ name: `${server}__slow`, arguments: { marker } }, undefined, {
          signal: abort.signal,
          onprogress,
        }),
      ).rejects.toThrow();
      const { id } = JSON.parse(
        received()
          .split('\n')
          .find((line) => line.includes(marker)),
      );
      await expect
        .poll(received)
        .toContain(`"method":"notifications/cancelled","params":{"requestId":${id}}`);
      expect(received()).not.toContain('a private reason');
    });

    test.each([
      ['a duplicate key', '{"content":[],"content":[]}', 'upstream_invalid', 'duplicate key'],
      ['deep nesting', `{"a":${'['.repeat(70)}${']'.repeat(70)}}`, 'upstream_invalid', 'limits.json_depth'],
      ['too many bytes', JSON.stringify(say('x'.repeat(70_000))), 'upstream_limit', 'limits.response_size'],
    ])('an answer with %s gets a clear error, and the next call works', async (_case, text, code, cause) => {
      const token = gateway.token();
      const result = await gateway.call(token, `${server}__raw`, { text });
      expect([decisionOf(result).code, textOf(result)]).toEqual([code, expect.stringContaining(cause)]);
      expect(textOf(await gateway.call(token, `${server}__echo`, { text: 'fine' }))).toBe('fine');
    });

    test('a modern client reaches an upstream that demands initialize, and invites no questions there', async () => {
      const client = await gateway.connect(gateway.token(), {
        era: 'modern',
        capabilities: { elicitation: {} },
      });
      expect(textOf(await client.callTool({ name: `${server}__echo`, arguments: { text: 'across' } }))).toBe(
        'across',
      );
      const handshake = received()
        .split('\n')
        .findLast((line) => line.includes('"initialize"'));
      expect(JSON.parse(handshake).params.capabilities).toEqual({});
    });
  });

  test("an upstream cannot speak in the gateway's name", async () => {
    const forged = { 'dev.crumbgate/decision': { code: 'tainted' }, other: 1 };
    const result = await gateway.call(gateway.token(), 'http__raw', {
      text: JSON.stringify(say('x', { _meta: forged })),
    });
    expect(result._meta).toEqual({ other: 1 });
  });

  test('a legacy client reaches a modern upstream', async () => {
    const modern = await startUpstream({ eras: ['modern'], tools: { echo: ({ text }) => say(text) } });
    const own = await startGateway({ servers: { up: { url: modern.url, ...CLEAN } } });
    const client = await own.connect(own.token(), { capabilities: { sampling: {} } });
    expect(await client.callTool({ name: 'up__echo', arguments: { text: 'across' } })).toEqual(say('across'));
    const [{ headers, message }] = modern.got();
    expect([headers['mcp-name'], message.params._meta['io.modelcontextprotocol/clientCapabilities']]).toEqual(
      ['echo', {}],
    );
  });

  test('a careless server works: it declares no tools, and leaves its stream open after the answer', async () => {
    const initialize = () => ({ protocolVersion: '2025-03-26', capabilities: {} });
    const linger = (_args, { id, response }) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result: say('answered') })}\n\n`);
      return gate().opened;
    };
    const upstream = await startUpstream({ tools: { linger }, methods: { initialize } });
    const own = await startGateway({ log: 'debug', servers: { up: { url: upstream.url, ...CLEAN } } });
    const response = await own.post(own.token(), {
      id: 1,
      method: 'tools/call',
      params: { name: 'up__linger' },
    });
    expect(textOf((await response.json()).result)).toBe('answered');
    await expect.poll(() => upstream.got()[0].closed).toBe(true);
    expect(own.log).toContain(`"request":"${response.headers.get('x-request-id')}","audit":`);
  });

  test('an answer counts even if its stream breaks right behind it', async () => {
    const abrupt = (_args, { id, response }) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      const event = `data: ${JSON.stringify({ jsonrpc: '2.0', id, result: say('answered') })}\n\n`;
      response.write(event, () => response.destroy());
      return gate().opened;
    };
    const upstream = await startUpstream({ tools: { abrupt } });
    const own = await startGateway({ servers: { up: { url: upstream.url, ...CLEAN } } });
    const token = own.token();
    const calls = Array.from({ length: 20 }, async (_, id) => {
      const response = await own.post(token, { id, method: 'tools/call', params: { name: 'up__abrupt' } });
      return textOf((await response.json()).result);
    });
    expect(await Promise.all(calls)).toEqual(Array(20).fill('answered'));
    expect(upstream.got()).toHaveLength(20);
  });

  test('a login in the URL goes as HTTP Basic, and does not come back', async () => {
    const upstream = await startUpstream({
      tools: { echo: (_args, { headers }) => say(headers.authorization) },
    });
    const own = await startGateway({
      servers: { up: { url: upstream.url.replace('//', '//robot:s%40fe@'), ...CLEAN } },
    });
    expect(textOf(await own.call(own.token(), 'up__echo'))).toBe('Basic [redacted]');
    expect(upstream.got()[0].headers.authorization).toBe(`Basic ${btoa('robot:s@fe')}`);
  });

  test('a stream that the upstream closes early is resumed', async () => {
    const early = (_args, { id, response }) => {
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(`id: after-${id}\nretry: 10\ndata:\n\n`);
    };
    const upstream = await startUpstream({ tools: { early } });
    const own = await startGateway({ servers: { up: { url: upstream.url, ...CLEAN } } });
    const result = own.call(own.token(), 'up__early');
    await expect.poll(() => upstream.received.some(({ headers }) => headers['last-event-id'])).toBe(true);
    upstream.broadcast(undefined, undefined, { id: upstream.got()[0].message.id, result: say('resumed') });
    expect(textOf(await result)).toBe('resumed');
  });

  test('a call whose stream cannot be resumed is not sent again', async () => {
    const early = (_args, { response }) => {
      upstream.connections.clear();
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end('id: 1\nretry: 10\ndata:\n\n');
    };
    const upstream = await startUpstream({ tools: { early }, stateful: true });
    const own = await startGateway({ servers: { up: { url: upstream.url, ...CLEAN } } });
    expect(decisionOf(await own.call(own.token(), 'up__early')).code).toBe('upstream_unavailable');
    expect(upstream.got().length).toBe(1);
  });
});

describe('upstreams that fail', () => {
  test('one that is missing or hangs is reported and retried, and the others are served', async () => {
    const [good, late] = await Promise.all(
      [1, 2].map(() => startUpstream({ tools: { echo: ({ text }) => say(text) } })),
    );
    late.stop();
    const gateway = await startGateway({
      servers: {
        missing: { command: 'no-such-program', ...CLEAN },
        hanging: { command: process.execPath, args: ['-e', 'setInterval(() => {}, 1000)'], ...CLEAN },
        late: { url: late.url, ...CLEAN },
        good: { url: good.url, ...CLEAN },
      },
    });
    const token = gateway.token();
    expect(textOf(await gateway.call(token, 'good__echo', { text: 'served' }))).toBe('served');
    expect(await gateway.tools(token)).toEqual(['good__echo']);
    expect((await fetch(`${gateway.url}/readyz`)).status).toBe(200);
    expect(textOf(await gateway.call(token, 'missing__echo'))).toContain('could not be started (ENOENT');
    expect(gateway.log).toContain('server missing could not be started');
    await late.start();
    await expect.poll(() => gateway.tools(token)).toContain('late__echo');
  });

  test('after a restart it shakes hands again, keeps the taint, and repeats no call that may have run', async () => {
    const crash = (_args, { response }) => response.destroy();
    const db = await startUpstream({ tools: { query: () => say('rows'), crash }, stateful: true });
    const web = await startUpstream({ tools: { fetch: () => say('page') } });
    const gateway = await startGateway({
      servers: { db: { url: db.url, ...SENSITIVE }, web: { url: web.url, ...INTERNET } },
    });
    const token = gateway.token();
    await gateway.call(token, 'db__query');
    db.connections.clear();
    expect(textOf(await gateway.call(token, 'db__query'))).toBe('rows');
    expect(decisionOf(await gateway.call(token, 'web__fetch')).code).toBe('tainted');
    expect(decisionOf(await gateway.call(token, 'db__crash')).code).toBe('upstream_unavailable');
    expect([db.got().filter(({ body }) => body.includes('crash')).length, web.got()]).toEqual([1, []]);
  });

  test('a handshake that fails once moves no session to the other era', async () => {
    let failing = false;
    const initialize = ({ protocolVersion }) =>
      failing
        ? Promise.reject({ code: -32603, message: 'Internal error' })
        : { protocolVersion, capabilities: {} };
    const era = (_args, { headers }) => say(headers['mcp-method'] ? 'modern' : 'legacy');
    const { url } = await startUpstream({
      eras: ['legacy', 'modern'],
      tools: { era },
      methods: { initialize },
    });
    const gateway = await startGateway({ servers: { up: { url, ...CLEAN } } });
    const call = () => gateway.call(gateway.token(), 'up__era');
    expect(textOf(await call())).toBe('legacy');
    failing = true;
    expect(decisionOf(await call()).code).toBe('upstream_unavailable');
    failing = false;
    expect(textOf(await call())).toBe('legacy');
  });

  test('silence ends a call, and progress keeps one alive', async () => {
    const busy = async (_args, call) => {
      for (let step = 0; step < 15; step++) await delay(100, call.progress(step));
      return say('done');
    };
    const upstream = await startUpstream({ tools: { silent: () => gate().opened, busy } });
    const gateway = await startGateway({
      limits: { upstream_silence: '1s' },
      servers: { up: { url: upstream.url, ...CLEAN } },
    });
    const call = (name) =>
      gateway.request(gateway.token(), 'tools/call', { name, _meta: { progressToken: 1 } });
    const [silent, alive] = await Promise.all([call('up__silent'), call('up__busy')]);
    expect([textOf(silent.result), textOf(alive.result)]).toEqual([
      expect.stringContaining('limits.upstream_silence'),
      'done',
    ]);
  });
});

describe('child processes', () => {
  test('none is left after 50 sessions under sh -c, even where they ignore the end of their input', async () => {
    const transcript = join(scratchFolder(), 'transcript');
    const args = ['-c', `"${process.execPath}" "${STDIO_SERVER}" "${transcript}"; true`];
    const gateway = await startGateway({
      servers: { up: { command: 'sh', args, env: { LINGER: '1' }, ...CLEAN } },
    });
    for (let opened = 0; opened < 50; opened += 5) {
      const sessions = Array.from({ length: 5 }, async (_, index) => {
        const client = await gateway.connect(gateway.token());
        await client.callTool({ name: 'up__pid' });
        if (index > 0) await client.transport.terminateSession();
        await client.close();
      });
      await Promise.all(sessions);
    }
    expect(pidsIn(transcript).length).toBe(51);
    await expect.poll(() => pidsIn(transcript).filter(isRunning).length).toBe(11);
    expect(await gateway.stop()).toBe(0);
    await expect.poll(() => pidsIn(transcript).filter(isRunning)).toEqual([]);
  });

  test('they are capped with a clear refusal, closed when idle, and started again after a crash', async () => {
    const limits = { upstream_processes: 1, upstream_idle: '2s' };
    const gateway = await startGateway({ limits, servers: { up: { ...stdioServer(), ...CLEAN } } });
    const [first, second] = [gateway.token(), gateway.token()];
    const pid = textOf(await gateway.call(first, 'up__pid'));
    expect(textOf(await gateway.call(second, 'up__pid'))).toContain('limits.upstream_processes');
    await expect.poll(() => isRunning(pid)).toBe(false);
    expect(textOf(await gateway.call(second, 'up__crash'))).toContain('exited with status 3');
    expect(textOf(await gateway.call(second, 'up__count'))).toBe('0');
  });

  test('one session cannot take them all by declaring ever other capabilities', async () => {
    const limits = { upstream_processes: 5 };
    const gateway = await startGateway({ limits, servers: { up: { ...stdioServer(), ...CLEAN } } });
    const token = gateway.token();
    const codes = [];
    for (const capabilities of [1, 3, 5, 7, 8]) {
      const headers = { 'mcp-session-id': `${capabilities}.x` };
      codes.push(decisionOf(await gateway.call(token, 'up__pid', {}, { headers }))?.code);
    }
    expect(codes).toEqual([undefined, undefined, undefined, undefined, 'upstream_limit']);
    expect(textOf(await gateway.call(gateway.token(), 'up__count'))).toBe('0');

    await gateway.call(token, 'up__crash', {}, { headers: { 'mcp-session-id': '1.x' } });
    const afterCrash = await gateway.call(token, 'up__count', {}, { headers: { 'mcp-session-id': '8.x' } });
    expect(textOf(afterCrash)).toBe('0');
  });

  test.runIf(process.platform === 'linux')(
    'one that cannot start for want of file descriptors costs only its call',
    async () => {
      const gateway = await startGateway({ servers: { up: { ...stdioServer(), ...CLEAN } } });
      const { pid } = gateway.child;
      const limitFiles = (count) => execFileSync('prlimit', ['--pid', `${pid}`, `--nofile=${count}:`]);
      await gateway.call(gateway.token(), 'up__pid');
      limitFiles(readdirSync(`/proc/${pid}/fd`).length + 2);
      expect(textOf(await gateway.call(gateway.token(), 'up__pid'))).toContain('too many open files');
      limitFiles(1000);
      expect(textOf(await gateway.call(gateway.token(), 'up__count'))).toBe('0');
    },
  );

  test("they get the configured environment and the safe defaults, and none of the gateway's", async () => {
    const servers = { up: { ...stdioServer(), env: { GIVEN: 'yes' }, ...CLEAN } };
    const gateway = await startGateway({ servers }, { env: { PRIVATE: 'no' } });
    const names = Object.keys(JSON.parse(textOf(await gateway.call(gateway.token(), 'up__env'))));
    expect(
      names.filter((name) => !['HOME', 'LOGNAME', 'PATH', 'SHELL', 'TERM', 'USER'].includes(name)),
    ).toEqual(['GIVEN']);
  });

  test('a shared one serves all sessions, and only what is tied to a caller is relayed', async () => {
    const gateway = await startGateway({ servers: { up: { ...stdioServer(), shared: true, ...CLEAN } } });
    await gateway.call(gateway.token(), 'up__raise');
    expect(textOf(await gateway.call(gateway.token(), 'up__count'))).toBe('1');
    const params = { name: 'up__slow', arguments: { ms: 10, log: 'for whom?' }, _meta: { progressToken: 1 } };
    const { interim } = await gateway.request(gateway.token(), 'tools/call', params);
    expect(interim.map(({ method }) => method)).toEqual(['notifications/progress', 'notifications/progress']);
    const client = await gateway.connect(gateway.token(), { capabilities: { sampling: {} } });
    const asked = await client.callTool({ name: 'up__ask', arguments: { method: 'sampling/createMessage' } });
    expect(textOf(asked)).toContain('-32601');
  });
});
