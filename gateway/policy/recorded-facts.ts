import type { JsonObject } from '../common/json.js';
import type { Effect } from '../config/server-schema.js';
import type { LiveMark } from '../state/types.js';
import type { CallFacts, Trust } from './types.js';

/** The `details` of a decision's audit record: its facts, less the arguments. What is empty or false is left out. */
export interface RecordedFacts extends JsonObject {
  readonly can?: readonly Effect[];
  readonly marks?: readonly LiveMark[];
  readonly endedMarks?: readonly string[];
  readonly ownData?: true;
  readonly approved?: true;
  readonly namedFirst?: true;
  /** Each of these three stands only if a rule read it, since it is not worked out otherwise. */
  readonly destination?: Trust;
  readonly links?: Trust;
  readonly scriptContent?: boolean;
}

export function recordFacts(facts: CallFacts, read: ReadonlySet<string>): RecordedFacts {
  const { can, marks, endedMarks } = facts;
  return {
    can: can.length > 0 ? can : undefined,
    marks: marks.length > 0 ? marks.map(({ label, source, id }) => ({ label, source, id })) : undefined,
    endedMarks: endedMarks.length > 0 ? endedMarks : undefined,
    ownData: facts.ownData || undefined,
    approved: facts.approved || undefined,
    namedFirst: facts.namedFirst || undefined,
    destination: read.has('destination') ? facts.destination : undefined,
    links: read.has('links') ? facts.links : undefined,
    scriptContent: read.has('script_content') ? facts.scriptContent : undefined,
  };
}
