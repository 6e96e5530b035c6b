import { createHmac, createSecretKey, generateKeyPairSync, randomBytes } from 'node:crypto';
import Sqlite from 'better-sqlite3';
import { chainRecord, GENESIS, signCheckpoint, stampOf } from '../../../gateway/audit/format.js';
import { PATIENCE } from '../../../gateway/common/gathering.js';
import { Batcher, type Waiting } from '../../../gateway/state/batcher.js';

/** The least that the audit trail costs: each request's keyed hash, chained, signed and group-committed. */
export function openJournal(file: string): (request: Buffer) => Promise<void> {
  const { privateKey } = generateKeyPairSync('ed25519');
  const hashKey = createSecretKey(randomBytes(32));
  const database = new Sqlite(file);
  database.exec('pragma journal_mode = wal; pragma synchronous = full; create table trail (line text)');
  const insert = database.prepare('insert into trail values (?)');
  let end = GENESIS;

  const commit = database.transaction((batch: Waiting<Buffer>[]) => {
    const now = Date.now();
    const stamp = stampOf(now);
    for (const { item } of batch) {
      const argumentsHash = createHmac('sha256', hashKey).update(item).digest('hex');
      const record = chainRecord(end, stamp, { kind: 'decision', outcome: 'allowed', argumentsHash });
      insert.run(record.line);
      end = record;
    }
    insert.run(signCheckpoint(end, now, privateKey));
  });
  const batcher = new Batcher<Buffer>(async (batch) => {
    commit(batch);
    for (const { resolve } of batch) resolve(undefined);
  }, PATIENCE);
  return (request) => batcher.add(request);
}
