import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { defineConfig, loadConfig } from '../../gateway/config/load.js';
import { settleArguments } from '../../gateway/policy/arguments.js';
import { readsArgument } from '../../gateway/policy/call-facts.js';
import { classifyTool } from '../../gateway/policy/classify.js';
import { decide, fitsDatalog, readsFor } from '../../gateway/policy/decide.js';
import { loadPolicy, readPolicy } from '../../gateway/policy/load.js';
import { createTraits } from '../../gateway/policy/traits.js';
import { call, policyOf, tokenFor } from '../policy/deciding.js';
import { ROOT } from '../support/cli.js';

vi.stubEnv('XWIKI_TOKEN', 'synthetic-token');
const example = loadConfig(join(ROOT, 'examples/xwiki/crumbgate.yaml'));
const pack = policyOf('', { policies: ['pack:xwiki'] });
const token = tokenFor({ rights: ['xwiki', 'other', 'xwiki/write_schema'] });
const targetOf = (name: string, properties = {}) =>
  classifyTool('xwiki', example.servers.xwiki, { name, inputSchema: { type: 'object', properties } });

/** The gateway's own steps on the example, as if the tool were enabled: `allowed`, or why not. */
function judge(tool: string, given: object) {
  const args = { reference: 'Handbook.Leave', ...given };
  const target = targetOf(tool, Object.fromEntries(Object.keys(args).map((name) => [name, {}])));
  const aim = call({ server: 'xwiki', tool, can: target.can });
  const settled = settleArguments(target, args, {
    limits: example.limits,
    reads: (name) => readsArgument(readsFor(pack, token, aim), name),
    named: readsFor(pack, token, aim).namedKeys,
    fits: fitsDatalog,
  });
  if ('code' in settled) return settled.code;
  const traits = createTraits(example)(target, settled.args, () => true);
  const decision = decide(pack, token, { ...aim, ...traits, args: settled.args });
  return decision.allowed ? 'allowed' : decision.reason;
}

test('the example loads without a warning, and enables the read tools and two writes', () => {
  expect(readPolicy(example).problems).toEqual([]);
  const names = [...Object.keys(example.servers.xwiki.tools), 'a_later_tool'];
  const enabled = names.map((name) => targetOf(name)).filter(({ enabled }) => enabled);
  expect(enabled.filter(({ can }) => can.length > 0).map(({ tool }) => tool)).toEqual([
    'edit_document',
    'write_document',
  ]);
  expect(enabled).toHaveLength(9);
});

const field = { operation: 'add_field', field: 'size' };

test.each([
  [
    'edit_document',
    { edits: [{ old_string: '25', new_string: '28 {{info}}new{{/info}}' }], title: 'Leave' },
    'allowed',
  ],
  ['get_document', { reference: 'Other.WebPreferences' }, 'allowed'],
  ['write_object', { class: 'Handbook.Code.FormClass', fields: { owner: 'HR' } }, 'allowed'],
  ['write_attachment', { filename: 'a.txt', content: 'text' }, 'allowed'],
  ['write_schema', { ...field, type: 'Number', attributes: { size: '5' } }, 'allowed'],
  ['get_document', { rendered: true }, 'pinned'],
  ['edit_document', { edits: [{ old_string: 'a', new_string: '{{ Groovy }}1{{/groovy}}' }] }, 'script macro'],
  ['write_document', { content: '', title: '$xwiki.version' }, 'Velocity'],
  ['write_document', { content: '', title: '#set(a)' }, 'Velocity'],
  ['write_document', { reference: 'Handbook.webpreferences', content: '' }, 'confined'],
  ['write_document', { reference: 'Handbook2.Page', content: '' }, 'confined'],
  ['write_document', { reference: 'other:Handbook.Page', content: '' }, 'confined'],
  ['write_object', { class: 'XWiki.XWikiRights', fields: {} }, 'confined'],
  ['write_attachment', { filename: 'a.html', content_base64: 'YQ==' }, 'Base64'],
  ['write_schema', { ...field, type: 'computedfield' }, 'field types'],
  ['write_schema', { ...field, attributes: { size: '5', contentType: 'VelocityCode' } }, 'field attributes'],
  ['delete_document', {}, 'names the tool itself'],
])('%s %j: %s', (tool, args, outcome) => {
  expect(judge(tool, args)).toContain(outcome);
});

test.each([
  ['write_document', { reference: 'A.WebPreferences' }, 'Rights and configuration'],
  ['edit_document', { reference: 'xwiki:XWiki.XWikiPreferences' }, 'Rights and configuration'],
  ['write_object', { reference: 'XWiki.XWikiServerSub' }, 'Rights and configuration'],
  ['write_attachment', { reference: 'AI.MCP.Code.MCPServerConfig' }, 'Rights and configuration'],
  ['write_object', { class: 'xwiki:XWiki.JavaScriptExtension' }, 'own classes'],
  ['write_object', { class: 'X\\Wiki.XWikiRights' }, 'own classes'],
  ['write_object', { class: 'XWikiRights' }, 'own classes'],
  ['delete_object', {}, 'can: [destroy]'],
])('the pack alone refuses %s %j, and only for XWiki', (tool, args, reason) => {
  expect(decide(pack, token, call({ server: 'xwiki', tool, args }))).toMatchObject({
    allowed: false,
    reason: expect.stringContaining(reason),
  });
  expect(decide(pack, token, call({ server: 'other', tool, args })).allowed).toBe(true);
});

test.each(['content', 'write-tools'])('the configuration in docs/%s.md loads', (name) => {
  const [, text] = /```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, `docs/${name}.md`), 'utf8')) ?? [];
  const config = defineConfig(parse(text));
  expect(Object.keys(config.servers)).not.toEqual([]);
  expect(() => loadPolicy(config)).not.toThrow();
});
