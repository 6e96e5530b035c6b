import { UsageError } from '../common/errors.js';
import { fact, fitsDatalog, type Predicate } from '../tokens/datalog.js';
import { SENSITIVE_DATA } from '../tokens/vocabulary.js';
import type { Aim, CallFacts } from './types.js';

/** What some rules read. */
export interface Reads {
  readonly names: ReadonlySet<string>;
  readonly namedArguments: readonly string[];
  /** Those, and the keys that the rules `.get()` from an argument. */
  readonly namedKeys: readonly string[];
  /** One of them takes an argument's name from a variable. */
  readonly allArguments: boolean;
}

export function readsArgument({ allArguments, namedArguments }: Reads, name: string): boolean {
  return allArguments || namedArguments.includes(name);
}

export const AIM_NAMES: ReadonlySet<string> = new Set(['operation', 'server', 'tool']);

const clocks = new Map<string, { format: Intl.DateTimeFormat; minute?: number; facts: Predicate[] }>();

export function aimFacts({ operation, server, tool }: Aim): Predicate[] {
  return [
    fact('operation', operation),
    fact('server', server),
    ...(tool === undefined ? [] : [fact('tool', tool)]),
  ];
}

export function aimKey({ operation, server, tool }: Aim): string {
  return tool === undefined ? `${operation}\0${server}` : `${operation}\0${server}\0${tool}`;
}

export function effectFacts({ can, ownData }: Pick<CallFacts, 'can' | 'ownData'>): Predicate[] {
  return [
    ...can.map((effect) => fact('can', effect)),
    fact('internet', can.includes('internet')),
    fact('destructive', can.includes('destroy')),
    fact('own_data', ownData),
  ];
}

/** The facts that take few values, so that many calls have them in common. */
export function fixedFacts(call: CallFacts): Predicate[] {
  return [
    ...aimFacts(call),
    ...effectFacts(call),
    fact('approved', call.approved),
    fact('destination', call.destination),
    fact('named_first', call.namedFirst ?? false),
    fact('links', call.links),
    fact('script_content', call.scriptContent),
  ];
}

/** Differs whenever {@link fixedFacts} do. */
export function fixedKey(call: CallFacts): string {
  let flags = +call.ownData + 2 * +call.approved + 4 * +call.scriptContent + (call.namedFirst ? 64 : 0);
  for (const effect of call.can) flags |= effect === 'internet' ? 8 : effect === 'write' ? 16 : 32;
  return `${flags}${call.destination[0]}${call.links[0]}${aimKey(call)}`;
}

/** The facts about marks, time and arguments, as far as they are read. */
export function varyingFacts(call: CallFacts, reads: Reads, timezone: string): Predicate[] {
  const { names } = reads;
  const facts: Predicate[] = [];
  if (call.marks.length > 0) {
    if (names.has('label')) {
      for (const label of new Set(call.marks.map((mark) => mark.label))) facts.push(fact('label', label));
    }
    if (names.has(SENSITIVE_DATA) && call.marks.some(({ label }) => label === SENSITIVE_DATA)) {
      facts.push(fact(SENSITIVE_DATA, 1));
    }
    if (names.has('live_mark')) {
      for (const { label, source, id } of call.marks) facts.push(fact('live_mark', label, source, id));
    }
  }
  for (const id of call.endedMarks) {
    if (!call.marks.some((mark) => mark.id === id)) facts.push(fact('waived', id));
  }
  if (names.has('time')) facts.push(timeFact(call.time));
  if (names.has('local_hour') || names.has('local_weekday')) facts.push(...localTime(call.time, timezone));
  for (const name of reads.allArguments ? Object.keys(call.args) : reads.namedArguments) {
    if (Object.hasOwn(call.args, name)) facts.push(argumentFact(name, call.args[name]));
  }
  return facts;
}

export function timeFact(time: number): Predicate {
  return fact('time', new Date(time));
}

function argumentFact(name: string, value: unknown): Predicate {
  if (fitsDatalog(name) && fitsDatalog(value)) return fact('arg', name, value);
  throw new UsageError('a rule reads an argument whose value Datalog cannot hold');
}

function localTime(time: number, timeZone: string): Predicate[] {
  const clock = clocks.get(timeZone) ?? {
    format: new Intl.DateTimeFormat('en-US', {
      timeZone,
      weekday: 'short',
      hour: 'numeric',
      hourCycle: 'h23',
    }),
    facts: [],
  };
  const minute = Math.floor(time / 60_000);
  if (clock.minute === minute) return clock.facts;
  const parts = Object.fromEntries(clock.format.formatToParts(time).map(({ type, value }) => [type, value]));
  const facts = [fact('local_hour', Number(parts.hour)), fact('local_weekday', parts.weekday?.toLowerCase())];
  clocks.set(timeZone, { format: clock.format, minute, facts });
  return facts;
}
