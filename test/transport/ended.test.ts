import { expect, test } from 'vitest';
import { CLEAN, startGateway } from '../support/gateway.js';
import { say, startUpstream } from '../support/upstream.js';

test('a connection stays ended when another session ends one of the same id', async () => {
  const upstream = await startUpstream({ tools: { echo: () => say('answered') } });
  const gateway = await startGateway({ servers: { up: { url: upstream.url, ...CLEAN } } });
  const call = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'up__echo' } });
  const status = async (token, method, body) => {
    const headers = { authorization: `Bearer ${token}`, 'mcp-session-id': '0.same' };
    if (body) headers['content-type'] = 'application/json';
    return (await fetch(`${gateway.url}/mcp`, { method, headers, body })).status;
  };
  const [first, second] = [gateway.token({ session: 'first' }), gateway.token({ session: 'second' })];

  expect(await status(first, 'DELETE')).toBe(200);
  expect(await status(second, 'POST', call)).toBe(200);
  expect(await status(second, 'DELETE')).toBe(200);
  expect(await status(first, 'POST', call)).toBe(404);
  expect(upstream.got()).toHaveLength(1);
});
