import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { remark } from '../../gateway/cli/output.js';
import type { ConfigInput } from '../../gateway/config/schema.js';
import { CLI, inProject, type Run } from './run.js';
import type { Scope } from './scope.js';
import type { Workload } from './workloads.js';

const PEERS = inProject('bench/peers');
/** The default, 6,000, would stop one session within a second. Each call is still counted against it. */
const CALLS_PER_MINUTE = 100_000_000;

export const SERVER = 'records';

export interface Contender {
  readonly name: string;
  /** One of the npm proxies, which the targets are set against. */
  readonly peer?: boolean;
  /** The one kind of upstream that it can serve over HTTP, if not both. */
  readonly only?: Workload['upstream'];
  /** Node's arguments. `upstream` is a URL alone, or a command with its arguments. */
  command(
    upstream: readonly string[],
    workload: Workload,
    run: Run,
    scope: Scope,
  ): Promise<string[]> | string[];
}

function program(name: string): string {
  return inProject(`dist/bench/throughput/programs/${name}.js`);
}

export function echoCommand({ upstream, toolsEach }: Workload): string[] {
  return [program('echo'), upstream, String(toolsEach)];
}

function peerCommand(script: string, ...args: readonly string[]): string[] {
  if (!existsSync(join(PEERS, 'node_modules/.package-lock.json'))) {
    remark('Installing the npm proxies into bench/peers');
    const install = ['ci', '--ignore-scripts', '--no-audit', '--no-fund'];
    execFileSync('npm', install, { cwd: PEERS, stdio: ['ignore', 2, 2], timeout: 300_000 });
  }
  return ['--import', join(PEERS, 'loopback.mjs'), join(PEERS, script), ...args];
}

function shellWord(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

export const DIRECT: Contender = { name: 'direct', command: (_, workload) => echoCommand(workload) };
export const BARE: Contender = { name: 'bare', command: (upstream) => [program('bare-relay'), ...upstream] };
const AUDITED: Contender = {
  name: 'audited',
  command: (upstream, _workload, _run, scope) => [
    program('bare-relay'),
    '--journal',
    join(scope.folder(), 'journal.db'),
    ...upstream,
  ],
};
export const SDK: Contender = { name: 'sdk', command: (upstream) => [program('sdk-proxy'), ...upstream] };

export const CRUMBGATE: Contender = {
  name: 'crumbgate',
  async command([target, ...args], workload, run, scope) {
    const server = {
      ...(workload.upstream === 'http' ? { url: target, auth: workload.auth } : { command: target, args }),
      // A labelled server marks the session. Large results come from one without, so the detectors must read them.
      returns: workload.request === 'read' ? [] : ['sensitive_data'],
      can: [],
      shared: workload.callers !== 'one session',
    };
    const names = Array.from({ length: workload.servers }, (_, index) => `${SERVER}${index || ''}`);
    const config: ConfigInput = {
      listen: '127.0.0.1:0',
      admin: '127.0.0.1:0',
      keys: run.tokens.keys,
      state: await workload.state?.(run, scope),
      limits: { calls_per_minute: CALLS_PER_MINUTE },
      policies: workload.policy ? [inProject(`bench/throughput/policies/${workload.policy}`)] : [],
      servers: Object.fromEntries(names.map((name) => [name, server])),
    };
    const mode = workload.front === 'http' ? 'serve' : 'stdio';
    return [...run.options.nodeFlag, CLI, mode, '--config', configFile(scope, config)];
  },
};

export function configFile(scope: Scope, config: ConfigInput): string {
  const file = join(scope.folder(), 'crumbgate.yaml');
  writeFileSync(file, JSON.stringify(config));
  return file;
}

export const CONTENDERS: readonly Contender[] = [
  DIRECT,
  BARE,
  AUDITED,
  SDK,
  { name: 'civic', peer: true, only: 'http', command: (upstream) => peerCommand('civic.mjs', ...upstream) },
  {
    name: 'mcp-proxy',
    peer: true,
    only: 'stdio',
    command: (upstream) => peerCommand('mcp-proxy.mjs', ...upstream),
  },
  {
    name: 'supergateway',
    peer: true,
    only: 'stdio',
    command: (upstream) =>
      peerCommand(
        'node_modules/supergateway/dist/index.js',
        ...['--stdio', `exec ${upstream.map(shellWord).join(' ')}`],
        // Without --stateful it starts a process for each call.
        ...['--outputTransport', 'streamableHttp', '--stateful', '--logLevel', 'none'],
      ),
  },
  CRUMBGATE,
];
