import { startCluster } from '../postgres.js';
import type { Run } from './run.js';
import type { Scope } from './scope.js';
import type { Callers } from './tokens.js';

export interface Workload {
  readonly title: string;
  /** Workloads of one heat take turns, and are held against the peers of that heat. */
  readonly heat: string;
  readonly front: 'http' | 'stdio';
  readonly upstream: 'http' | 'stdio';
  readonly request: 'echo' | 'read' | 'list';
  readonly inFlight: number;
  readonly callers: Callers;
  readonly servers: number;
  readonly toolsEach: number;
  /** A file in policies/. */
  readonly policy?: string;
  readonly auth?: 'biscuit';
  state?(run: Run, scope: Scope): Promise<string>;
}

const http: Workload = {
  title: '100 B, HTTP upstream',
  heat: 'small',
  front: 'http',
  upstream: 'http',
  request: 'echo',
  inFlight: 32,
  callers: 'one session',
  servers: 1,
  toolsEach: 2,
};
const sessions: Workload = {
  ...http,
  title: '10,000 sessions (`shared: true`)',
  callers: 'sessions in turn',
};
const catalogue: Workload = { ...http, title: '20 servers, 1,000 tools', servers: 20, toolsEach: 50 };
const desktop: Workload = {
  ...http,
  title: '`crumbgate stdio`',
  heat: 'desktop',
  front: 'stdio',
  upstream: 'stdio',
};

export const WORKLOADS = {
  http,
  stdio: { ...http, title: '100 B, stdio upstream', heat: 'stdio', upstream: 'stdio' },
  large: { ...http, title: '100 KB results', heat: 'large', request: 'read' },
  policy: { ...http, title: '30 rules that all read the argument', policy: 'all.datalog' },
  regexPolicy: { ...http, title: '30 rules, one a regular expression', policy: 'mixed.datalog' },
  unguardedPolicy: { ...http, title: 'A pattern that runs on every call', policy: 'unguarded.datalog' },
  sessions,
  newTokens: { ...http, title: 'A new token on each call (`shared: true`)', callers: 'new sessions' },
  latency: { ...http, title: 'One call in flight', heat: 'latency', inFlight: 1 },
  catalogue,
  list: { ...catalogue, title: '`tools/list` of 1,000 tools', heat: 'list', request: 'list', inFlight: 1 },
  store: {
    ...sessions,
    title: '10,000 sessions, large store (`shared: true`)',
    state: (run) => run.largeStore(),
  },
  postgres: {
    ...http,
    title: 'One replica on PostgreSQL',
    state: async (_, scope) =>
      (await startCluster({ fsync: true, cleanUp: (remove) => scope.cleanUp(remove) })).url,
  },
  biscuit: { ...http, title: '`auth: biscuit`', auth: 'biscuit' },
  desktop,
  desktopLatency: {
    ...desktop,
    title: '`crumbgate stdio`, one call in flight',
    heat: 'desktop latency',
    inFlight: 1,
  },
} satisfies Record<string, Workload>;
