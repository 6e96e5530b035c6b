import { setImmediate as endOfTurn } from 'node:timers/promises';

/** Enough turns of the event loop for the calls that are on their way to arrive. */
export const PATIENCE = 8;

/**
 * Waits for the end of this turn of the event loop, and for as many as `patience` more while each adds to the count.
 * There is no timer, so a lone caller is hardly held up.
 */
export async function whileGrowing(count: () => number, patience: number): Promise<void> {
  await endOfTurn();
  for (let turn = 0, seen = 0; turn < patience && count() > seen; turn++) {
    seen = count();
    await endOfTurn();
  }
}

/**
 * Lets calls go on together, in the order in which they joined. A step that runs for many calls in a row stays in
 * the processor's caches, and takes about half the time that it does between one socket read and the next.
 */
export class Gathering {
  #joined = 0;
  #complete?: Promise<void>;

  constructor(private readonly patience = 0) {}

  join(): Promise<void> {
    this.#joined++;
    this.#complete ??= this.#gather();
    return this.#complete;
  }

  async #gather(): Promise<void> {
    await whileGrowing(() => this.#joined, this.patience);
    this.#complete = undefined;
  }
}
