import { randomUUID } from 'node:crypto';
import { CrumbgateError, messageOf } from './errors.js';

export type JsonObject = Record<string, unknown>;

export class JsonError extends CrumbgateError<'malformed' | 'duplicate_key' | 'too_deep'> {}

// Node 20 cannot read or write raw number text, so such numbers cross JSON as strings with this prefix.
const EXACT_PREFIX = `exact-${randomUUID()}:`;
const EXACT_STRING = new RegExp(`"${EXACT_PREFIX}([^"]*)"`, 'g');
let exactNumbersWritten = 0;

/** A number whose digits a JavaScript number would change, such as 9007199254740993. */
export class ExactNumber {
  constructor(readonly digits: string) {}

  toJSON(): string {
    exactNumbersWritten++;
    return EXACT_PREFIX + this.digits;
  }
}

export function isObject(value: unknown): value is JsonObject {
  return (
    typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)
  );
}

/** Where a long array or object stands in a text. */
export interface LargeMember {
  readonly key: string;
  readonly start: number;
  readonly end: number;
}

/**
 * `JSON.parse` that refuses duplicate keys and deep nesting, and keeps every digit of every number.
 * The large members of the top-level member `large.within` are added to `large.found`.
 */
export function parseJson(
  text: string,
  maxDepth = 64,
  large?: { within: string; found: LargeMember[] },
): unknown {
  const { keys, inexact, members } = survey(text, maxDepth);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    // V8's message quotes the input, which may be sensitive; only its position is kept.
    const position = /at position \d+/.exec(messageOf(error));
    throw new JsonError('malformed', `the text is not valid JSON${position ? ` ${position[0]}` : ''}`);
  }
  if (countKeys(value) !== keys) throw new JsonError('duplicate_key', 'a JSON object has a duplicate key');
  for (const { outer, inner, start, end } of members) {
    if (!large || !text.startsWith(`"${large.within}"`, outer)) continue;
    large.found.push({ key: JSON.parse(text.slice(inner, endOfString(text, inner) + 1)), start, end });
  }
  return inexact.length === 0 ? value : parseExactly(text, inexact);
}

/** `JSON.stringify` that writes an {@link ExactNumber} with the digits it came with. */
export function stringifyJson(value: unknown, indent?: number): string {
  const before = exactNumbersWritten;
  const text = JSON.stringify(value, undefined, indent);
  return exactNumbersWritten === before ? text : text.replace(EXACT_STRING, '$1');
}

/** Equal for two values exactly when they differ at most in the order of their keys. */
export function canonicalJson(value: unknown): string {
  return stringifyJson(sortKeys(value));
}

/** Every key and string in a value, however nested. */
export function stringsIn(value: unknown, found: string[] = []): string[] {
  if (typeof value === 'string') found.push(value);
  else if (Array.isArray(value)) for (const item of value) stringsIn(item, found);
  else if (isObject(value)) {
    for (const key in value) {
      found.push(key);
      stringsIn(value[key], found);
    }
  }
  return found;
}

/** Under this prototype, `__proto__` is a key like any other. */
const NOTHING: object = Object.create(null);

function sortKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (!isObject(value)) return value;
  const sorted: JsonObject = Object.create(NOTHING);
  for (const key of Object.keys(value).sort()) sorted[key] = sortKeys(value[key]);
  return sorted;
}

type Span = readonly [start: number, end: number];

const NUMBER = /-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const QUOTE = 0x22;
const MINUS = 0x2d;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const ARRAY_START = 0x5b;
const BACKSLASH = 0x5c;
const ARRAY_END = 0x5d;
const OBJECT_START = 0x7b;
const OBJECT_END = 0x7d;
const SAFE_DIGITS = 15;
const LARGE_MEMBER = 4096;

interface Survey {
  keys: number;
  inexact: Span[];
  /** `outer` and `inner` are where the two keys start. */
  members: { outer: number; inner: number; start: number; end: number }[];
}

/** One pass over what stands outside strings. Validity is left to `JSON.parse`. */
function survey(text: string, maxDepth: number): Survey {
  const inexact: Span[] = [];
  const members: Survey['members'] = [];
  // By depth: where the latest key starts, or -1 inside an array.
  const keyAt = [-1, -1, -1];
  let stringAt = 0;
  let start = 0;
  let keys = 0;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      stringAt = at;
      at = endOfString(text, at);
    } else if (code === COLON) {
      keys++;
      if (depth < 3) keyAt[depth] = stringAt;
    } else if (code === OBJECT_END || code === ARRAY_END) {
      if (depth-- !== 3 || at - start < LARGE_MEMBER) continue;
      const [, outer = -1, inner = -1] = keyAt;
      if (outer >= 0 && inner >= 0) members.push({ outer, inner, start, end: at + 1 });
    } else if (code === OBJECT_START || code === ARRAY_START) {
      if (depth === 2) start = at;
      else if (depth < 2) keyAt[depth + 1] = -1;
      if (++depth > maxDepth) {
        throw new JsonError(
          'too_deep',
          `the JSON is nested deeper than ${maxDepth} levels (limits.json_depth)`,
        );
      }
    } else if (code === MINUS || (code >= ZERO && code <= NINE)) {
      NUMBER.lastIndex = at;
      if (!NUMBER.test(text)) continue;
      const digits = text.slice(at, NUMBER.lastIndex);
      const mayRound = digits.length > SAFE_DIGITS || digits.includes('e') || digits.includes('E');
      if (mayRound && !survivesRounding(digits)) inexact.push([at, at + digits.length]);
      at += digits.length - 1;
    }
  }
  return { keys, inexact, members };
}

function survivesRounding(digits: string): boolean {
  const value = Number(digits);
  return String(value) === digits && (Number.isSafeInteger(value) || !Number.isInteger(value));
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

function countKeys(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += countKeys(item);
  else for (const key in value) count += 1 + countKeys((value as JsonObject)[key]);
  return count;
}

function parseExactly(text: string, inexact: readonly Span[]): unknown {
  let quoted = '';
  let copied = 0;
  for (const [start, end] of inexact) {
    quoted += `${text.slice(copied, start)}"${EXACT_PREFIX}${text.slice(start, end)}"`;
    copied = end;
  }
  return JSON.parse(quoted + text.slice(copied), (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(EXACT_PREFIX)
      ? new ExactNumber(value.slice(EXACT_PREFIX.length))
      : value,
  );
}
