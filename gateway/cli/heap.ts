import { setFlagsFromString } from 'node:v8';

/**
 * Has V8 collect what a call allocates while it is young, which is several times cheaper than later.
 * Call it once the service has started: a changed flag voids the code cache of Node's own modules.
 */
export function keepCallsYoung(): void {
  // A quiet process's young heap shrinks to 1 MB, and would take some ten thousand calls to double its way back.
  setFlagsFromString('--semi-space-growth-factor=16');
  // One collection that finds a whole batch alive would have V8 put such objects in the old heap from then on.
  setFlagsFromString('--no-allocation-site-pretenuring');
}
