import type { Command } from 'commander';
import { keepCallsYoung } from '../heap.js';
import { configPath } from '../options.js';
import { remark } from '../output.js';
import { reloadOnHangUp, untilStopped } from '../signals.js';

export function register(program: Command): void {
  program
    .command('serve')
    .description('run the gateway over HTTP; SIGHUP reloads, SIGTERM drains')
    .action(async (_options, command: Command) => {
      const stopped = untilStopped();
      const { startGateway } = await import('../../transport/gateway.js');
      const gateway = await startGateway({ config: configPath(command) });
      keepCallsYoung();
      reloadOnHangUp(gateway);
      remark(`The console is at ${gateway.adminUrl}`);
      remark(`Crumbgate is listening on ${gateway.url}/mcp`);
      await stopped;
      await gateway.close();
    });
}
