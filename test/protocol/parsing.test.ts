import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { setImmediate as endOfTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { canonicalJson, JsonError, parseJson, stringifyJson } from '../../gateway/common/json.js';
import { redact } from '../../gateway/common/redact.js';
import {
  ALL_CAPABILITIES,
  readCapabilities,
  writeCapabilities,
} from '../../gateway/protocol/capabilities.js';
import { checkHeaders, mirroredHeaders } from '../../gateway/protocol/headers.js';
import { LineWriter, readLines } from '../../gateway/protocol/lines.js';
import { ProtocolError, parseMessage } from '../../gateway/protocol/messages.js';
import { encodeMessage } from '../../gateway/protocol/verbatim.js';

const SEEDED = { seed: 7, numRuns: 1000 };
const awkward = fc.string({
  unit: fc.constantFrom('"', '\\', ':', '{', '[', '1', 'e', '-', 'é', '🙂', '\n', ' '),
});
const value = fc.jsonValue({ stringUnit: fc.oneof(awkward, fc.string()), maxDepth: 5 });

function collecting(writes) {
  return new Writable({
    write(chunk, _encoding, done) {
      writes.push(String(chunk));
      done();
    },
  });
}

describe('JSON', () => {
  test('the canonical form keeps a key named __proto__', () => {
    expect(canonicalJson(parseJson('{"b":1,"__proto__":{"z":1,"a":2}}'))).toBe(
      '{"__proto__":{"a":2,"z":1},"b":1}',
    );
  });

  test('whatever JSON.stringify writes comes back as the same text', () => {
    const property = fc.property(value, fc.constantFrom(0, 2), (original, indent) => {
      expect(stringifyJson(parseJson(JSON.stringify(original, undefined, indent)))).toBe(
        JSON.stringify(original),
      );
    });
    fc.assert(property, SEEDED);
  });

  test('a damaged text is refused exactly when JSON.parse refuses it, or it has a duplicate key', () => {
    const property = fc.property(value, fc.nat(), fc.nat(3), awkward, (original, at, cut, inserted) => {
      const whole = JSON.stringify(original);
      const text = whole.slice(0, at % whole.length) + inserted + whole.slice((at % whole.length) + cut);
      const attempt = (parse) => {
        try {
          return JSON.stringify(parse());
        } catch (error) {
          return error instanceof JsonError || error instanceof SyntaxError
            ? (error.code ?? 'malformed')
            : error;
        }
      };
      expect([attempt(() => JSON.parse(text)), 'duplicate_key']).toContain(
        attempt(() => JSON.parse(stringifyJson(parseJson(text)))),
      );
    });
    fc.assert(property, SEEDED);
  });

  test('a repeated key is found at any depth and in any spelling', () => {
    const key = fc.oneof(awkward, fc.constantFrom('__proto__', 'constructor', '0'));
    const property = fc.property(key, value, value, fc.nat(5), (name, first, second, depth) => {
      const escaped = name.replace(
        /[\s\S]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
      );
      const object = `{${JSON.stringify(name)}:${JSON.stringify(first)},"${escaped}":${JSON.stringify(second)}}`;
      expect(() => parseJson('[{"a":'.repeat(depth) + object + '}]'.repeat(depth))).toThrow('duplicate key');
    });
    fc.assert(property, SEEDED);
  });

  test('integers of any length keep their digits', () => {
    const property = fc.property(fc.bigInt(), (number) => {
      const text = `{"__proto__":[${number}],"n":"${number}"}`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    });
    fc.assert(property, SEEDED);
    expect(stringifyJson(parseJson('[1e400,0.1000000000000000000001]'))).toBe(
      '[1e400,0.1000000000000000000001]',
    );
  });

  test('the canonical form ignores the order of keys and nothing else', () => {
    const forms = [
      '{"b":1,"a":{"d":1,"c":2}}',
      '{"a":{"c":2,"d":1},"b":1}',
      '{"a":{"c":2,"d":1},"b":1,"__proto__":1}',
    ];
    const [first, second, third] = forms.map((text) => canonicalJson(parseJson(text)));
    expect([first === second, first === third]).toEqual([true, false]);
  });

  test('an error never quotes its input', () => {
    expect(() => parseJson('patient record')).toThrow(/^the text is not valid JSON$/);
  });
});

test('any JSON is a message or a ProtocolError', () => {
  const fields = {
    jsonrpc: fc.constant('2.0'),
    id: value,
    method: value,
    params: value,
    result: value,
    error: value,
  };
  const property = fc.property(fc.record(fields, { requiredKeys: ['jsonrpc'] }), (candidate) => {
    try {
      const message = parseMessage(JSON.stringify(candidate), 64);
      expect(typeof message.method === 'string' || 'result' in message !== 'error' in message).toBe(true);
    } catch (error) {
      expect(error).toBeInstanceOf(ProtocolError);
    }
  });
  fc.assert(property, SEEDED);
});

test('lines come out the same however their bytes are cut, and an overlong one costs only itself', async () => {
  const line = fc.string({ unit: fc.constantFrom('a', '€', '🙂'), minLength: 2, maxLength: 12 });
  const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 9 }), async (lines, size) => {
    const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(''));
    const input = Readable.from(
      Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      ),
    );
    const read = [];
    readLines(input, 20, { onLine: (text) => read.push(String(text)), onTooLong: () => read.push(null) });
    await once(input, 'end');
    expect(read).toEqual(lines.map((text) => (Buffer.byteLength(text) > 20 ? null : text)));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test('written lines keep their order, whatever their sizes and the pauses between them', async () => {
  const step = fc.record({ size: fc.constantFrom(1, 100, 30_000, 70_000), pause: fc.boolean() });
  const property = fc.asyncProperty(fc.array(step), async (steps) => {
    const writes = [];
    const lines = new LineWriter(collecting(writes));
    const messages = steps.map(({ size }, id) => ({
      jsonrpc: '2.0',
      id,
      result: { of: ['é'.repeat(size)] },
    }));
    for (const [index, message] of messages.entries()) {
      // A large result that was parsed is written as bytes, and any other as text.
      lines.write(parseMessage(Buffer.from(JSON.stringify(message)), 64));
      if (steps[index].pause) await endOfTurn();
    }
    await endOfTurn();
    const written = writes.join('').split('\n').slice(0, -1);
    expect(written).toEqual(messages.map((message) => JSON.stringify(message)));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 50 });
});

test('the first line leaves at once, and the short ones behind it in one write', async () => {
  const writes = [];
  const lines = new LineWriter(collecting(writes));
  for (const method of ['a', 'b', 'c']) lines.write({ method });
  expect(writes).toEqual(['{"method":"a"}\n']);
  await endOfTurn();
  expect(writes.slice(1)).toEqual(['{"method":"b"}\n{"method":"c"}\n']);
});

test('any text is a safe header value that matches its own body and no other', () => {
  const text = fc.oneof(fc.string({ unit: 'grapheme' }), awkward, fc.constant('=?base64?YQ==?='));
  const schema = { properties: { a: { properties: { b: { 'x-mcp-header': 'B' } } } } };
  const call = (name, b) => ({
    method: 'tools/call',
    params: {
      name,
      arguments: { a: { b } },
      _meta: { 'io.modelcontextprotocol/protocolVersion': '2026-07-28' },
    },
  });
  const property = fc.property(text, text, (name, argument) => {
    const headers = mirroredHeaders(call(name, argument), schema);
    expect(Object.values(headers).join('')).toMatch(/^[\t\x20-\x7e]*$/);
    checkHeaders(headers, call(name, argument), () => schema);
    expect(() => checkHeaders(headers, call(name, `${argument}x`), () => schema)).toThrow('mcp-param-b');
  });
  fc.assert(property, SEEDED);
});

test('capabilities survive being written and read', () => {
  expect(readCapabilities(writeCapabilities(ALL_CAPABILITIES))).toBe(ALL_CAPABILITIES);
  expect(writeCapabilities(readCapabilities({ elicitation: { url: { secret: 1 } }, other: {} }))).toEqual({
    elicitation: { url: {} },
  });
});

describe('a large result', () => {
  const filler = 'é€🙂\\ "x" '.repeat(600);
  const parse = (text) => parseMessage(Buffer.from(text), 64);

  test('is written with the same value, whatever its layout and whichever members are large', () => {
    const member = fc.oneof(
      value,
      value.map((inner) => [filler, inner]),
      value.map((inner) => ({ inner, filler })),
    );
    const property = fc.property(
      fc.dictionary(awkward, member, { maxKeys: 4 }),
      member,
      fc.constantFrom(0, 1),
      (result, other, indent) => {
        const text = JSON.stringify(
          { é: { other }, list: [other], result, jsonrpc: '2.0', id: 1 },
          undefined,
          indent,
        );
        const written = encodeMessage(
          { jsonrpc: '2.0', id: 'é', result: { ...parse(text).result } },
          '<',
          '>',
        ).toString();
        expect(written).not.toContain('\n');
        expect(JSON.parse(written.slice(1, -1))).toEqual({
          jsonrpc: '2.0',
          id: 'é',
          result: JSON.parse(text).result,
        });
      },
    );
    fc.assert(property, { ...SEEDED, numRuns: 300 });
  });

  // Reading the key again for each member would not end within the test's time limit.
  test('under a very long key is read in linear time', () => {
    const members = Array.from({ length: 4000 }, (_, index) => `"${index}":["${'x'.repeat(4096)}"]`);
    const key = 'k'.repeat(16_000_000);
    expect(Object.keys(parse(`{"jsonrpc":"2.0","method":"ping","${key}":{${members}}}`)[key])).toHaveLength(
      4000,
    );
  });

  test('keeps its bytes, unless it was redacted or they are not UTF-8', () => {
    const text = `{"jsonrpc":"2.0","id":1,"result":{"content":[ "s\\u0065cret", ${JSON.stringify(filler)} ]}}`;
    const message = parse(text);
    expect(encodeMessage(message).toString()).toBe(text);
    expect(encodeMessage(redact(message, ['secret'])).toString()).toContain('["[redacted]",');
    const damaged = Buffer.from(text).fill(0xff, 48, 49);
    expect(isUtf8(Buffer.from(encodeMessage(parseMessage(damaged, 64))))).toBe(true);
  });
});
