// Reads from a regular expression what its matches must hold.
const { raw } = String;

const MOST_CLUES = 64;
/** A clue ends before it has more spellings than this. */
const MOST_SPELLINGS = 16;
const ANY_CASE = '(?i)';
/** Unicode folds these two letters beyond ASCII into it. */
const ALSO_SPELT: Record<string, string> = { k: '\u212a', s: '\u017f' };

/** The part of Rust's syntax that is read here. It has no flag but {@link ANY_CASE} at the start. */
const PIECE = new RegExp(
  [
    raw`(?<character>[^\\.[\]{}()|*+?^$])|\\(?<escaped>[\\.[\]{}()|*+?^$/-])|\[(?<bracketed>[.*+?$])\]`,
    raw`(?<open>\((?:\?:|(?!\?)))|(?<close>\))|(?<or>\|)`,
    raw`[.^$]|\\[dDsSwWAz]|\\[bB](?!\{)|\[(?!\^?\])(?:[^[\]\\]|\\.)+\]`,
  ].join('|'),
  'uy',
);
const REPETITION = /(?:[*+?]|\{\d+(?:,\d*)?\})*/y;

/** Texts of which every match of the pattern holds at least one. Empty if none are known. */
export function cluesOf(pattern: string): string[] {
  const enclosing: Group[] = [];
  let group = new Group();
  const anyCase = pattern.startsWith(ANY_CASE);
  for (let at = anyCase ? ANY_CASE.length : 0; at < pattern.length; at = REPETITION.lastIndex) {
    PIECE.lastIndex = at;
    const piece = PIECE.exec(pattern)?.groups;
    if (!piece) return [];
    REPETITION.lastIndex = PIECE.lastIndex;
    const mayBeAbsent = REPETITION.exec(pattern)?.[0] !== '';
    const character = piece.character ?? piece.escaped ?? piece.bracketed;

    if (piece.open) {
      enclosing.push(group);
      group = new Group();
    } else if (piece.close) {
      const outer = enclosing.pop();
      if (!outer) return [];
      outer.addPart(mayBeAbsent ? [] : group.clues());
      group = outer;
    } else if (piece.or) group.endAlternative();
    else if (!character || mayBeAbsent) group.addPart([]);
    else if (!anyCase) group.addCharacter([character]);
    else if (character > '~') group.addPart([]);
    else group.addCharacter(casesOf(character.toLowerCase()));
  }
  return enclosing.length === 0 ? group.clues() : [];
}

function casesOf(ascii: string): string[] {
  return [...new Set(ascii + ascii.toUpperCase() + (ALSO_SPELT[ascii] ?? ''))];
}

/** Gathers the best clues of each alternative in a group, or in the whole pattern. */
class Group {
  readonly #alternatives: string[][] = [];
  #best: string[] = [];
  /** Each spelling of the plain characters that came last. */
  #run = [''];

  addCharacter(spellings: readonly string[]): void {
    if (this.#run.length * spellings.length > MOST_SPELLINGS) this.addPart([]);
    this.#run = this.#run.flatMap((text) => spellings.map((character) => text + character));
  }

  /** Anything but a plain character, with the clues that it has. */
  addPart(clues: string[]): void {
    for (const other of [this.#run, clues]) if (shortest(other) > shortest(this.#best)) this.#best = other;
    this.#run = [''];
  }

  endAlternative(): void {
    this.addPart([]);
    this.#alternatives.push(this.#best);
    this.#best = [];
  }

  /** Ends the group. */
  clues(): string[] {
    this.endAlternative();
    const all = this.#alternatives.flat();
    return all.length <= MOST_CLUES && this.#alternatives.every(({ length }) => length > 0) ? all : [];
  }
}

function shortest(clues: readonly string[]): number {
  return clues.length === 0 ? 0 : Math.min(...clues.map(({ length }) => length));
}
