import type { Command } from 'commander';
import { keepCallsYoung } from '../heap.js';
import { configOf } from '../options.js';
import { untilStopped } from '../signals.js';

export function register(program: Command): void {
  program
    .command('issuer')
    .description('run the token service, which trades a company sign-in for a token')
    .action(async (_options: unknown, command: Command) => {
      const stopped = untilStopped();
      const { startIssuer } = await import('../../issuer/server.js');
      const issuer = await startIssuer(configOf(command, { runs: 'issuer' }));
      keepCallsYoung();
      await stopped;
      await issuer.close();
    });
}
