// Biscuit compiles a regular expression each time that it runs one, which costs more than all else in a decision.
// So it is first asked cheaper questions, and most arguments never reach the pattern as it was written.
import { quote, STRING_LITERAL, unquote } from '../tokens/datalog.js';
import { cluesOf } from './clues.js';

/** In a longer string, looking for each clue in turn costs more than the pattern does. */
const LONGEST_GUARDED = 4096;
/** Strings are matched too, so that nothing inside one is taken for a call. */
const CALL = new RegExp(
  String.raw`(\$\w+)?\.matches\((${STRING_LITERAL.source})\)|${STRING_LITERAL.source}`,
  'g',
);
const ESCAPE = /\\./gs;
const PRINTABLE_ASCII = quote('^[ -~]*$');
/** What each Unicode class comes to in printable ASCII. Rust lets these stand inside another class too. */
const IN_ASCII: Record<string, string> = {
  '\\w': '[[:word:]]',
  '\\W': '[[:^word:]]',
  '\\d': '[0-9]',
  '\\D': '[^0-9]',
};
const LARGE_CLASS = /\\\\[wWpP]/g;

/** The regular expressions that some Datalog spells out. */
export function patternsIn(code: string): string[] {
  return [...code.matchAll(CALL)].flatMap(([, , literal]) => unquote(literal) ?? []);
}

/** Datalog with the same outcomes and the same errors, in which Biscuit compiles less. */
export function guardPatterns(code: string): string {
  return code.replace(CALL, (text, variable?: string, literal?: string) => {
    if (!variable) return text;
    const pattern = unquote(literal) ?? '';
    return afterClues(variable, cluesOf(pattern), smallestForm(variable, pattern));
  });
}

/** Milliseconds that compiling the patterns in some Datalog may take, whatever they are run on. */
export function compilingTime(code: string): number {
  return code.split('.matches(').length - 1 + 10 * (code.match(LARGE_CLASS)?.length ?? 0);
}

function smallestForm(variable: string, pattern: string): string {
  const asWritten = `${variable}.matches(${quote(pattern)})`;
  const inAscii = pattern.replace(ESCAPE, (escaped) => IN_ASCII[escaped] ?? escaped);
  if (inAscii === pattern) return asWritten;
  const isAscii = `${variable}.matches(${PRINTABLE_ASCII})`;
  return `((${isAscii} && ${variable}.matches(${quote(inAscii)})) || ((!${isAscii}) && ${asWritten}))`;
}

function afterClues(variable: string, clues: readonly string[], call: string): string {
  if (clues.length === 0) return call;
  const found = clues.map((clue) => `${variable}.contains(${quote(clue)})`).join(' || ');
  // `.contains` takes arrays and maps too, on which `.matches` must still fail.
  const unguarded = `${variable}.type() != "string" || ${variable}.length() > ${LONGEST_GUARDED}`;
  return `((${unguarded} || ${found}) && ${call})`;
}
