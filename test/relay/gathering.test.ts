import { setImmediate as endOfTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Gathering } from '../../gateway/common/gathering.js';

/** Has so many join in each turn. Returns, for each that went on, its number and the turn in which it did. */
async function run(patience, joining) {
  const gathering = new Gathering(patience);
  const left = [];
  let joined = 0;
  for (const [turn, count] of [...joining, ...Array(patience + 2).fill(0)].entries()) {
    for (let index = 0; index < count; index++) {
      const number = joined++;
      void gathering.join().then(() => left.push({ number, waited: left.turn - turn }));
    }
    left.turn = turn;
    await endOfTurn();
  }
  return [...left];
}

test('all go on, in the order in which they joined, and none waits past the patience', async () => {
  const property = fc.asyncProperty(fc.nat(4), fc.array(fc.nat(3)), async (patience, joining) => {
    const left = await run(patience, joining);
    const total = joining.reduce((sum, count) => sum + count, 0);
    expect(left.map(({ number }) => number)).toEqual([...Array(total).keys()]);
    expect(left.filter(({ waited }) => waited > patience + 1)).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

test('it waits for as long as others keep coming', async () => {
  const waits = async (joining) => (await run(8, joining)).map(({ waited }) => waited);
  expect(await waits([1])).toEqual([1]);
  expect(await waits([1, 1, 1])).toEqual([3, 2, 1]);
});
