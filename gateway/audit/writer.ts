import { type KeyObject, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { PATIENCE } from '../common/gathering.js';
import { Batcher, type Waiting } from '../state/batcher.js';
import type { Change, Database, Transaction } from '../state/database.js';
import { StateError } from '../state/errors.js';
import { checkFormat } from '../state/migrations.js';
import { prepared, type Slots } from '../state/query.js';
import type { AuditRow, Head } from '../state/tables.js';
import { tallySessions } from '../state/tally.js';
import { chainRecord, GENESIS, type Link, openCheckpoint, signCheckpoint, stampOf } from './format.js';

const TALLY_EVERY = 4096;
const LONGEST_SESSION = 512;

type Work<Result = unknown> = (change: Change) => Result | Promise<Result>;

const saveHead = prepared((q, { id, checkpoint, kept_id, kept_at, tallied, version }: Slots<Head>) =>
  q.updateTable('head').set({ id, checkpoint, kept_id, kept_at, tallied, version }),
);

const recordLine = prepared((q, { through }: Slots<{ through: number }>) =>
  q.selectFrom('audit').select('line').where('id', '=', through),
);

/** Every commit is signed. Keeping only some of those signatures keeps verification quick. */
function isWorthKeeping(head: Head, now: number): boolean {
  return now - head.kept_at >= (head.id - head.kept_id >= 32 ? 1000 : 60_000);
}

/** Commits changes in groups. Each commit extends the audit chain and signs its new end. */
export class Writer {
  /** A commit costs as much as some twenty records, so it pays to wait for those that are on their way. */
  readonly #batcher = new Batcher<Work>((batch) => this.#commitApart(batch), PATIENCE);
  /** The end of the chain as this process last saw it committed. */
  #known = { link: GENESIS, checkpoint: null as string | null };
  #tallyWanted = false;
  /** At first, in case an earlier process died between erasing and scrubbing. */
  #scrubWanted = true;

  constructor(
    private readonly database: Database,
    private readonly signingKey: KeyObject,
    private readonly publicKeys: readonly KeyObject[],
  ) {}

  /** `work` runs again if another change spoils the commit, so it must have no effect outside `change`. */
  change<Result>(work: Work<Result>): Promise<Result> {
    return this.#batcher.add(work);
  }

  /** Brings the counts in `sessions` up to date. */
  tally(): Promise<void> {
    return this.change(() => {
      this.#tallyWanted = true;
    });
  }

  /** Never fails: if other processes are in the way at each attempt, the next call tries again. */
  async scrub(attempts = 1): Promise<void> {
    for (let attempt = 0; this.#scrubWanted && attempt < attempts; attempt++) {
      if (attempt > 0) await sleep(5);
      this.#scrubWanted = !(await this.database.scrub().catch(() => false));
    }
  }

  drained(): Promise<void> {
    return this.#batcher.drained();
  }

  /** Halves a batch that one change has spoilt, until that change fails alone. */
  async #commitApart(batch: Waiting<Work>[]): Promise<void> {
    try {
      const results = await this.#commit(batch);
      for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
    } catch (error) {
      if (error instanceof StateError && error.code !== 'bad_entry') throw error;
      if (batch.length === 1) return batch[0]?.reject(error);
      await this.#commitApart(batch.slice(0, batch.length >> 1));
      await this.#commitApart(batch.slice(batch.length >> 1));
    }
  }

  async #commit(batch: Waiting<Work>[]): Promise<unknown[]> {
    const results: unknown[] = [];
    let erased = false;
    this.#known = await this.database.write(async (transaction, head) => {
      let link = await this.#trustedEnd(transaction, head);
      const now = Date.now();
      const stamp = stampOf(now);
      const rows: AuditRow[] = [];
      const next = { ...head };
      const change: Change = {
        now,
        append(entry) {
          const { kind, outcome, session = null, user = null } = entry;
          if (session && session.length > LONGEST_SESSION) {
            throw new StateError('bad_entry', `a session id is longer than ${LONGEST_SESSION} characters`);
          }
          const record = chainRecord(link, stamp, entry);
          rows.push({ id: record.through, time: now, kind, outcome, session, user, line: record.line });
          link = record;
          return record.through;
        },
        invalidateReads() {
          next.version = randomUUID();
        },
        scrubAfterwards() {
          erased = true;
        },
        ...transaction,
      };
      for (const { item } of batch) results.push(await item(change));

      if (rows.length > 0) {
        await transaction.insertAll('audit', rows);
        next.id = link.through;
        next.checkpoint = signCheckpoint(link, now, this.signingKey);
      }
      await this.#finish(transaction, head, next, now);
      return { link, checkpoint: next.checkpoint };
    });
    if (erased) {
      this.#scrubWanted = true;
      await this.scrub();
    }
    return results;
  }

  async #finish(transaction: Transaction, head: Head, next: Head, now: number): Promise<void> {
    if (next.id > head.id && isWorthKeeping(next, now)) {
      await transaction.insertAll('checkpoints', [{ through: next.id, time: now, line: next.checkpoint }]);
      next.kept_id = next.id;
      next.kept_at = now;
    }
    if (next.id - head.tallied >= (this.#tallyWanted ? 1 : TALLY_EVERY)) {
      await tallySessions(transaction, { after: head.tallied });
      next.tallied = next.id;
    }
    this.#tallyWanted = false;
    if (next.id !== head.id || next.tallied !== head.tallied || next.version !== head.version) {
      await saveHead(transaction, next);
    }
  }

  /**
   * The chain is only ever continued from a signed hash, never from what the audit table holds. So no
   * signature of ours comes to cover a record that someone without the key added or rewrote.
   */
  async #trustedEnd(transaction: Transaction, head: Head): Promise<Link> {
    checkFormat(head.format);
    if (head.moved_to)
      throw new StateError('moved', `this state has moved to ${head.moved_to}; set "state" to it`);
    const known = this.#known.link;
    if (head.checkpoint === this.#known.checkpoint && head.id === known.through) return known;

    const end = openCheckpoint(head.checkpoint ?? '', this.publicKeys);
    if (end?.through !== head.id) {
      throw new StateError(
        'tampered',
        "the end of the audit chain is not signed by this gateway's key: the state belongs to other keys, or was altered (see docs/audit.md)",
      );
    }
    const [last] = await recordLine(transaction, known);
    if (end.through <= known.through || last?.line.endsWith(`"${known.hash}"}`) === false) {
      throw new StateError('tampered', `the state was rolled back to before audit record ${known.through}`);
    }
    return end;
  }
}
