import { whileGrowing } from '../common/gathering.js';

export interface Waiting<Item> {
  readonly item: Item;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Bounds how long one batch holds the write lock or the event loop. */
const LARGEST_BATCH = 512;

/**
 * Gathers what is asked in one turn of the event loop, or while the last batch is running.
 * `handle` settles each request, or throws to reject them all.
 */
export class Batcher<Item> {
  readonly #queue: Waiting<Item>[] = [];
  #running: Promise<void> | undefined;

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
      await whileGrowing(() => this.#queue.length, this.patience);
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
