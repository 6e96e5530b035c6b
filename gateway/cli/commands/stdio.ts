import type { Command } from 'commander';
import type { DesktopOptions } from '../../transport/desktop.js';
import { keepCallsYoung } from '../heap.js';
import { configOf, repeated } from '../options.js';
import { reloadOnHangUp, untilStopped } from '../signals.js';

export function register(program: Command): void {
  program
    .command('stdio')
    .description('run the gateway over stdio, for a desktop host')
    .option('--server <name>', 'serve one server, with its tool names unchanged')
    .option('--session <name>', 'the session, which lasts as long as the state folder', 'desktop')
    .option('--role <role>', 'a role for policies to read; repeatable', repeated)
    .option('--fact <fact>', 'a Datalog fact for policies and servers to read; repeatable', repeated)
    .action(async (options: DesktopOptions, command: Command) => {
      const stopped = untilStopped();
      const { startDesktop } = await import('../../transport/desktop.js');
      const desktop = await startDesktop(() => configOf(command), options, stopped);
      keepCallsYoung();
      reloadOnHangUp(desktop);
      await desktop.ended;
    });
}
