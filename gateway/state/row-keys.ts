import { hash } from 'node:crypto';
import type { StorePlace } from './types.js';

/** Agents choose partitions and mark ids, and PostgreSQL cannot index long text. */
function keyOf(parts: readonly (string | null)[]): string {
  const key = JSON.stringify(parts);
  return key.length > 200 ? hash('sha256', key) : key;
}

/** A token can bring any id, so an id only means something within its session. */
export function markKey(session: string, id: string): string {
  return keyOf([session, id]);
}

export function placeKey(store: string, partition: string | null): string {
  return keyOf([store, partition]);
}

/** Each call asks for one, and only the configuration and operators name stores. */
const unionKeys = new Map<string, string>();

/** Every write also leaves its labels here, so that a read of a whole store is one look-up. */
export function unionKey(store: string): string {
  let key = unionKeys.get(store);
  if (key === undefined) {
    key = keyOf([store]);
    unionKeys.set(store, key);
  }
  return key;
}

/** Where a call to this place finds labels. */
export function readKeys({ store, partition }: StorePlace): string[] {
  return partition === null ? [unionKey(store)] : [placeKey(store, null), placeKey(store, partition)];
}
