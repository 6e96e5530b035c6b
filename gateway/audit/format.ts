// The bytes of records and checkpoints, as docs/audit.md specifies them.
import { hash, type KeyObject, randomBytes, sign, verify } from 'node:crypto';
import { hostname } from 'node:os';
import { parseJson, stringifyJson } from '../common/json.js';
import type { AuditEntry } from '../state/types.js';

export interface AuditRecord extends AuditEntry {
  readonly id: number;
  readonly time: string;
  /** The process that wrote it. */
  readonly writer: string;
  readonly hash: string;
}

/** The end of the chain after some record. */
export interface Link {
  readonly through: number;
  readonly hash: string;
}

export interface Checkpoint extends Link {
  readonly time: string;
}

export const GENESIS: Link = { through: 0, hash: '0'.repeat(64) };

const CHECKPOINT_START = '{"kind":"checkpoint",';
const CHECKPOINT =
  /^(\{"kind":"checkpoint","format":1,"through":(\d+),"time":"([^"]+)","hash":"([0-9a-f]{64})"),"signature":"([0-9a-f]{128})"\}$/;
/** The gateway's key also signs token blocks; this keeps one kind of signature from passing as the other. */
const SIGNING_CONTEXT = 'crumbgate audit checkpoint\n';
const HASH_SUFFIX = ',"hash":""}'.length + 64;
const NOT_ASCII = /[\x7f-\uffff]/g;

/** ASCII alone, so that no terminal, line splitter or change of encoding reads a record differently. */
export function asciiJson(value: unknown): string {
  return stringifyJson(value).replace(
    NOT_ASCII,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

const WRITER = asciiJson(`${hostname()}/${process.pid}/${randomBytes(3).toString('hex')}`);

/** The members that all records of one commit share. */
export function stampOf(time: number): string {
  return `"time":"${new Date(time).toISOString()}","writer":${WRITER}`;
}

export function chainRecord(previous: Link, stamp: string, entry: AuditEntry): Link & { line: string } {
  const through = previous.through + 1;
  const body = `{"id":${through},${stamp},${asciiJson(entry).slice(1, -1)}`;
  const digest = hash('sha256', previous.hash + body);
  return { through, hash: digest, line: `${body},"hash":"${digest}"}` };
}

/** The record's hash, if the line is intact and follows from `previous`. */
export function followRecord(previous: Link, line: string): string | undefined {
  const digest = hash('sha256', previous.hash + line.slice(0, -HASH_SUFFIX));
  return line.endsWith(`,"hash":"${digest}"}`) ? digest : undefined;
}

export function parseRecord(line: string): AuditRecord {
  return parseJson(line, Number.POSITIVE_INFINITY) as AuditRecord;
}

export function signCheckpoint({ through, hash }: Link, now: number, key: KeyObject): string {
  const time = new Date(now).toISOString();
  const body = `${CHECKPOINT_START}"format":1,"through":${through},"time":"${time}","hash":"${hash}"`;
  return `${body},"signature":"${sign(null, Buffer.from(SIGNING_CONTEXT + body), key).toString('hex')}"}`;
}

export function isCheckpoint(line: string): boolean {
  return line.startsWith(CHECKPOINT_START);
}

/** The checkpoint, if one of these keys signed it. */
export function openCheckpoint(line: string, keys: readonly KeyObject[]): Checkpoint | undefined {
  const [, body, through, time = '', hash = '', signature] = CHECKPOINT.exec(line) ?? [];
  if (!signature) return undefined;
  const message = Buffer.from(SIGNING_CONTEXT + body);
  const signed = keys.some((key) => verify(null, message, key, Buffer.from(signature, 'hex')));
  return signed ? { through: Number(through), time, hash } : undefined;
}
