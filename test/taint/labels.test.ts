import { describe, expect, test } from 'vitest';
import { parseJson, stringsIn } from '../../gateway/common/json.js';
import { defineConfig } from '../../gateway/config/load.js';
import { createDetectors } from '../../gateway/taint/detectors.js';
import { labelsOfResponse } from '../../gateway/taint/response-labels.js';
import { storePlace } from '../../gateway/taint/store-place.js';
import { serverWith } from '../policy/tool.js';

const detectors = createDetectors(defineConfig({}).detectors);

function marksOf(payload, { returns = [], stored = [] } = {}) {
  const marks = labelsOfResponse({
    target: { server: 's', returns },
    payload,
    strings: stringsIn(payload),
    stored,
    detectors,
  });
  return marks.map(({ label, source, via }) => `${label} ${source} ${via}`);
}
const reporting = (labels) => ({ _meta: { 'dev.crumbgate/labels': labels } });
const annotated = (trust) => ({ _meta: { 'io.modelcontextprotocol/trust-annotations': trust } });

describe('the labels of a response', () => {
  test('come once for each label and source, and stored ones keep theirs', () => {
    const stored = [
      { label: 'a', source: 'db' },
      { label: 'a', source: 's' },
    ];
    expect(marksOf({ ...reporting(['a', 'b']), text: '123-45-6789' }, { returns: ['a'], stored })).toEqual([
      'a s returns',
      'b s reported',
      'sensitive_data s detector:ssn',
      'a db store',
    ]);
  });

  test('include what a detector finds, though the store has that label from elsewhere', () => {
    expect(marksOf('123-45-6789', { stored: [{ label: 'sensitive_data', source: 'db' }] })).toHaveLength(2);
  });

  test.each([
    [undefined],
    [null],
    [{ content: [{ text: 'hi' }] }],
    [reporting([])],
    [annotated({ sensitive: false })],
    [{ structuredContent: reporting(['a']) }],
  ])('are none for %j', (payload) => expect(marksOf(payload)).toEqual([]));

  test('are read from errors and content items too', () => {
    expect(marksOf({ code: 1, data: reporting(['a']) })).toEqual(['a s reported']);
    expect(
      marksOf({ content: [annotated({ untrusted: true }), { resource: annotated({ sensitive: true }) }] }),
    ).toEqual(['untrusted_content s reported', 'sensitive_data s reported']);
  });

  test.each([
    [['Not a label']],
    [[7]],
    [{ a: 1 }],
    [Array.from({ length: 5000 }, (_, index) => `l${index}`)],
  ])('fail closed, and stay few, on bad report %#', (labels) => {
    const marks = marksOf(reporting(labels));
    expect(marks).toContain('sensitive_data s reported');
    expect(marks.length).toBeLessThanOrEqual(18);
  });

  test.each([
    ['{"n": [4111111111111111]}', ['sensitive_data s detector:cards']],
    ['{"n": 6011111111111117.0}', ['sensitive_data s detector:cards']],
    ['{"ssn": 123456789}', ['sensitive_data s detector:ssn']],
    ['{"id": 123456789, "at": 1700000000000004}', []],
  ])('count the numbers in %s', (json, expected) => {
    expect(marksOf({ structuredContent: parseJson(json) })).toEqual(expected);
  });

  // With the whole key beside each number, the detectors would get 10 GB of text.
  test('take time in proportion to a long list of numbers under a long key, and still read its end', () => {
    const structuredContent = { [`${'k'.repeat(100_000)} ssn`]: Array(100_000).fill(123456789) };
    expect(marksOf({ structuredContent })).toEqual(['sensitive_data s detector:ssn']);
  });
});

describe('a place in a store', () => {
  const server = serverWith({ store: { name: 'git', partition: ['owner', 'repo'] } });
  const partitionOf = (repo) => storePlace('s', server, { owner: 'acme', repo }).partition;

  test('is the whole server by default, and none for a precise one', () => {
    expect(storePlace('s', serverWith(), { a: 1 })).toEqual({ store: 's', partition: null });
    expect(storePlace('s', serverWith({ store: { precise: true } }), {})).toBeUndefined();
    expect(storePlace('s', server, { owner: 'acme', repo: 'site' })).toEqual({
      store: 'git',
      partition: 'acme/site',
    });
  });

  test.each(['SITE', ' site ', 's%69te', 's%2569te', 'ｓite', 'si\u200bte', 'síte', 'site.git'])(
    'is the same for %j',
    (repo) => {
      expect(partitionOf(repo)).toBe(partitionOf('site'));
    },
  );

  test('is the same for a number and its digits, and another for another name', () => {
    expect([7, '7', 'docs'].map(partitionOf)).toEqual(['acme/7', 'acme/7', 'acme/docs']);
  });

  test.each([
    undefined,
    null,
    '',
    '..',
    'x/../site',
    'site?a',
    'a,b',
    '*',
    'site.',
    'site\0x',
    '007',
    '7.0',
    '0x7',
    1.5,
    true,
    [['site']],
    'a'.repeat(300),
  ])('is the whole store for %j', (repo) => expect(partitionOf(repo)).toBeNull());
});
