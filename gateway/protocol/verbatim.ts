// Writing a large result costs as much as reading it. So its large members keep the bytes that they came as,
// and go out as those. Whatever changes a member, as redaction does, makes a new object, which has none.
import { type JsonObject, type LargeMember, stringifyJson } from '../common/json.js';
import type { Message, Response } from './messages.js';

const sources = new WeakMap<object, Buffer>();

/** `bytes` must be valid UTF-8, and `text` what they decode to. */
export function keepSources(
  result: JsonObject,
  members: readonly LargeMember[],
  text: string,
  bytes: Buffer,
): void {
  let decoded = 0;
  let offset = 0;
  for (const { key, start, end } of members) {
    const from = offset + Buffer.byteLength(text.slice(decoded, start));
    // The last member's end is measured from the end of the text, which saves measuring the member.
    const isLast = end === members.at(-1)?.end;
    offset = isLast
      ? bytes.length - Buffer.byteLength(text.slice(end))
      : from + Buffer.byteLength(text.slice(start, end));
    decoded = end;
    const source = bytes.subarray(from, offset);
    // A line break would end an event or a line of stdio.
    if (!source.includes(0x0a) && !source.includes(0x0d)) {
      sources.set(result[key] as object, source);
    }
  }
}

function hasSource(result: JsonObject): boolean {
  for (const key in result) if (sources.has(result[key] as object)) return true;
  return false;
}

/** A message's JSON between two pieces of framing. */
export function encodeMessage(message: Message, before = '', after = ''): string | Buffer {
  const result = 'result' in message ? message.result : undefined;
  if (!result || !hasSource(result)) {
    return before + stringifyJson(message) + after;
  }
  const members = Object.entries(result).filter(([, member]) => member !== undefined);
  const parts = members.flatMap(([key, member], index) => [
    Buffer.from(`${index > 0 ? ',' : ''}${JSON.stringify(key)}:`),
    sources.get(member as object) ?? Buffer.from(stringifyJson(member)),
  ]);
  const head = `${before}{"jsonrpc":"2.0","id":${stringifyJson((message as Response).id)},"result":{`;
  return Buffer.concat([Buffer.from(head), ...parts, Buffer.from(`}}${after}`)]);
}
