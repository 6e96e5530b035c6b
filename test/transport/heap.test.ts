import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

const HEAP = new URL('../../dist/gateway/cli/heap.js', import.meta.url);

/** The sizes that the young heap takes on, in a process that keeps all that it allocates. */
function growth(setUp) {
  const program = `
    import { getHeapSpaceStatistics } from 'node:v8';
    import { keepCallsYoung } from '${HEAP}';
    ${setUp};
    const kept = [];
    const sizes = new Set();
    for (let round = 0; round < 300; round++) {
      kept.push(JSON.parse('[' + '{},'.repeat(2000) + '0]'));
      sizes.add(getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size >> 20);
    }
    console.log(sizes.size);`;
  const flags = ['--max-semi-space-size=16', '--input-type=module'];
  const { stdout, stderr } = spawnSync(process.execPath, flags, { input: program, encoding: 'utf8' });
  return { steps: Number(stdout), stderr };
}

test('this Node knows the heap flags, and its young heap then grows in fewer steps', () => {
  const tuned = growth('keepCallsYoung()');
  expect(tuned.stderr).toBe('');
  expect(tuned.steps).toBeLessThan(growth('').steps);
});
