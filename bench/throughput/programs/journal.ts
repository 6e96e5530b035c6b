import Sqlite from 'better-sqlite3';
import { PATIENCE } from '../../../gateway/common/gathering.js';
import { Batcher } from '../../../gateway/state/batcher.js';

/** The least that a durable record costs: each request as it came, group-committed, with no hash or signature. */
export function openJournal(file: string): (request: Buffer) => Promise<void> {
  const database = new Sqlite(file);
  database.exec('pragma journal_mode = wal; pragma synchronous = full; create table requests (body blob)');
  const insert = database.prepare('insert into requests values (?)');
  const commit = database.transaction((requests: Buffer[]) => {
    for (const request of requests) insert.run(request);
  });
  const batcher = new Batcher<Buffer>(async (batch) => {
    commit(batch.map(({ item }) => item));
    for (const { resolve } of batch) resolve(undefined);
  }, PATIENCE);
  return (request) => batcher.add(request);
}
