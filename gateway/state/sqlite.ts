import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { messageOf } from '../common/errors.js';
import type { Database, Transaction } from './database.js';
import { StateError } from './errors.js';
import type { Statement } from './query.js';
import { fromStored, toStored } from './stored-text.js';
import type { Head } from './tables.js';

const SETTINGS = [
  'journal_mode = wal',
  'synchronous = full',
  'secure_delete = on',
  // Twice the default: each checkpoint holds up every call in flight.
  'wal_autocheckpoint = 2000',
];
const LOCK_WAIT_MS = 10_000;
/** Each number of rows up to this one is a statement of its own, prepared once. */
const ROWS_A_STATEMENT = 32;

export async function openSqlite(folder: string): Promise<Database> {
  const file = join(folder, 'state.db');
  let connection: Sqlite.Database;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // SQLite's own wait for a lock would stop the event loop, so `whenFree` waits instead.
    connection = new Sqlite(file, { timeout: 0 });
    // The write-ahead log takes its mode from this file.
    chmodSync(file, 0o600);
  } catch (error) {
    throw failure(folder, error);
  }
  const database = new SqliteDatabase(folder, connection);
  try {
    for (const setting of SETTINGS) {
      await database.execute({ sql: `pragma ${setting}`, parameters: [] });
    }
  } catch (error) {
    connection.close();
    throw error;
  }
  return database;
}

function failure(folder: string, cause: unknown): StateError {
  return new StateError('unavailable', `the state in ${folder} failed: ${messageOf(cause)}`, { cause });
}

function isBusy(error: unknown): boolean {
  const { cause } = error as Error;
  return cause instanceof Sqlite.SqliteError && cause.code.startsWith('SQLITE_BUSY');
}

function bindable(value: unknown): unknown {
  return Array.isArray(value) ? JSON.stringify(toStored(value)) : toStored(value);
}

/**
 * Commits on the event loop. Requests that arrive during an fsync wait in their sockets and form the next
 * batch, so a slower disk makes larger batches, and no call pays for a hop to another thread.
 */
class SqliteDatabase implements Database {
  readonly dialect = 'sqlite';
  readonly #statements = new Map<string, Sqlite.Statement>();
  readonly #transaction: Transaction = {
    dialect: 'sqlite',
    execute: async ({ sql, parameters }) => this.#run(sql, parameters),
    insertAll: async (table, rows) => {
      const columns = Object.keys(rows[0] ?? {});
      const slots = `(${columns.map(() => '?')})`;
      for (let start = 0; start < rows.length; start += ROWS_A_STATEMENT) {
        const some = rows.slice(start, start + ROWS_A_STATEMENT);
        const values: unknown[] = [];
        for (const row of some) values.push(...Object.values(row));
        this.#run(`insert into ${table} ("${columns.join('","')}") values ${some.map(() => slots)}`, values);
      }
    },
  };

  constructor(
    readonly name: string,
    private readonly connection: Sqlite.Database,
  ) {}

  execute({ sql, parameters }: Statement): Promise<unknown[]> {
    return this.#whenFree(sql, parameters);
  }

  write<Result>(work: (transaction: Transaction, head: Head) => Promise<Result>): Promise<Result> {
    return this.alter((transaction) => work(transaction, this.#run('select * from head')[0] as Head));
  }

  async alter<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    await this.#whenFree('begin immediate');
    try {
      const result = await work(this.#transaction);
      this.#run('commit');
      return result;
    } catch (error) {
      if (this.connection.inTransaction) this.#run('rollback');
      throw error;
    }
  }

  async scrub(): Promise<boolean> {
    const [result] = await this.#whenFree('pragma wal_checkpoint(truncate)');
    return (result as { busy: number }).busy === 0;
  }

  async close(): Promise<void> {
    this.connection.close();
  }

  /** Waits out other processes, and this one's own transaction, whose rows are not yet durable. */
  async #whenFree(sql: string, parameters?: readonly unknown[]): Promise<unknown[]> {
    for (const deadline = performance.now() + LOCK_WAIT_MS; performance.now() < deadline; await sleep(1)) {
      try {
        if (!this.connection.inTransaction) return this.#run(sql, parameters);
      } catch (error) {
        if (!isBusy(error)) throw error;
      }
    }
    throw failure(this.name, `another writer has held its lock for ${LOCK_WAIT_MS / 1000} s`);
  }

  #run(sql: string, parameters: readonly unknown[] = []): unknown[] {
    try {
      let statement = this.#statements.get(sql);
      if (!statement) {
        statement = this.connection.prepare(sql);
        this.#statements.set(sql, statement);
      }
      const values = parameters.map(bindable);
      if (statement.reader) return fromStored(statement.all(...values));
      statement.run(...values);
      return [];
    } catch (error) {
      throw failure(this.name, error);
    }
  }
}
