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

/** Every write also leaves its labels here, so that a read of a whole store is one look-up. */
export function unionKey(store: string): string {
  return keyOf([store]);
}

/** Where a call to this place finds labels. */
export function readKeys({ store, partition }: StorePlace): string[] {
  return partition === null ? [unionKey(store)] : [placeKey(store, null), placeKey(store, partition)];
}
