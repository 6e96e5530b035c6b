import { setImmediate as endOfTurn } from 'node:timers/promises';

export interface Waiting<Item> {
  readonly item: Item;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Bounds how long one batch holds the write lock or the event loop. */
const LARGEST_BATCH = 512;
/** A commit costs as much as some twenty records, so it pays to wait for those that are on their way. */
export const COMMIT_PATIENCE = 8;

/**
 * Gathers what is asked in one turn of the event loop, or while the last batch is running. There is no
 * timer, so a lone request goes at once. `handle` settles each request, or throws to reject them all.
 */
export class Batcher<Item> {
  readonly #queue: Waiting<Item>[] = [];
  #running: Promise<void> | undefined;

  /** For as many as `patience` further turns, a batch stays open while each turn adds to it. */
  constructor(
    private readonly handle: (batch: Waiting<Item>[]) => Promise<void>,
    private readonly patience = 0,
  ) {}

  add<Result>(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ item, resolve, reject });
      this.#running ??= this.#run();
    });
  }

  async drained(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    while (this.#queue.length > 0) {
      await endOfTurn();
      for (let turn = 0, size = 0; turn < this.patience && this.#queue.length > size; turn++) {
        size = this.#queue.length;
        await endOfTurn();
      }
      const batch = this.#queue.splice(0, LARGEST_BATCH);
      try {
        await this.handle(batch);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.#running = undefined;
  }
}
