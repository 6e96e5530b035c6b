// Each row: what it needs measured, and the targets that it is held to.
import { postgresMissing } from '../postgres.js';
import { BARE, CONTENDERS, type Contender, CRUMBGATE, DIRECT, SDK } from './contenders.js';
import type { Lane } from './driver.js';
import { type Finding, finding, type Target } from './findings.js';
import { type Figures, fastestPeer } from './heat.js';
import type { Run } from './run.js';
import type { Scope } from './scope.js';
import { measureExchanges, measureSoak, measureStart, measureVerify } from './solo.js';
import { WORKLOADS, type Workload } from './workloads.js';

export interface Row {
  readonly title: string;
  /** Why it cannot run on this machine. */
  readonly skip?: string;
  readonly lanes?: readonly Lane[];
  /** Holds the lanes' figures against the targets. */
  judge?(figures: readonly Figures[]): Finding[];
  /** Runs after all heats, with the machine to itself. */
  measure?(run: Run, scope: Scope): Promise<Finding[]>;
}

const { http, stdio, large, latency, sessions, catalogue, list, store, desktop, desktopLatency } = WORKLOADS;

function lanes(workload: Workload, contenders: readonly Contender[] = CONTENDERS): Lane[] {
  return contenders
    .filter(({ only }) => !only || only === workload.upstream)
    .map((contender) => ({ workload, contender }));
}

/** NaN for a contender that was left out, and so for all that is worked out from it. */
function figure(
  all: readonly Figures[],
  name: 'perSecond' | 'p50Ms' | 'peakMB',
  workload: Workload,
  contender = CRUMBGATE,
): number {
  return all.find((lane) => lane.workload === workload && lane.contender === contender)?.[name] ?? Number.NaN;
}

function rate(all: readonly Figures[], workload: Workload, contender = CRUMBGATE): number {
  return figure(all, 'perSecond', workload, contender);
}

function addedMs(all: readonly Figures[], workload: Workload, contender = CRUMBGATE): number {
  return figure(all, 'p50Ms', workload, contender) - figure(all, 'p50Ms', workload, DIRECT);
}

function againstPeer(all: readonly Figures[], workload: Workload, target?: Target): Finding {
  const ratio = rate(all, workload) / (fastestPeer(all, workload.heat)?.perSecond ?? Number.NaN);
  return finding('calls a second against the fastest peer', ratio, '×', target);
}

function race(workload: Workload, target: Target): Row {
  return {
    title: workload.title,
    lanes: lanes(workload),
    judge: (all) => [againstPeer(all, workload, target)],
  };
}

/** The peers have no such feature, so they run the plain workload, in one session. */
function feature(workload: Workload, target?: Target): Row {
  const peers = CONTENDERS.filter(({ peer }) => peer);
  return {
    title: workload.title,
    lanes: [...lanes(http, peers), ...lanes(workload, [CRUMBGATE])],
    judge: (all) => [againstPeer(all, workload, target)],
  };
}

export const ROWS: Readonly<Record<string, Row>> = {
  http: {
    title: http.title,
    lanes: lanes(http),
    judge: (all) => [
      againstPeer(all, http, ['≥', 5]),
      finding('against the SDK-built proxy', rate(all, http) / rate(all, http, SDK), '×', ['≥', 4]),
      finding('against the bare relay', rate(all, http) / rate(all, http, BARE), '×', ['≥', 0.6]),
    ],
  },
  stdio: race(stdio, ['≥', 3]),
  large: race(large, ['≥', 2]),
  policy: feature(WORKLOADS.policy, ['>', 1]),
  'policy-regex': feature(WORKLOADS.regexPolicy, ['>', 1]),
  'policy-unguarded': feature(WORKLOADS.unguardedPolicy),
  sessions: feature(sessions, ['≥', 2]),
  'new-tokens': feature(WORKLOADS.newTokens, ['≥', 0.5]),
  latency: {
    title: latency.title,
    lanes: lanes(latency),
    judge(all) {
      const peer = fastestPeer(all, latency.heat)?.contender;
      const ratio = peer ? addedMs(all, latency) / addedMs(all, latency, peer) : Number.NaN;
      return [
        finding('added p50', addedMs(all, latency), ' ms'),
        finding('against what the fastest peer adds', ratio, '×', ['<', 0.5]),
      ];
    },
  },
  catalogue: {
    title: catalogue.title,
    lanes: [http, catalogue, list].flatMap((workload) => lanes(workload, [CRUMBGATE])),
    judge: (all) => [
      finding('`tools/list`, p50', figure(all, 'p50Ms', list), ' ms', ['≤', 10]),
      // Two equal gateways would miss a target of exactly 1 every other run.
      finding('calls a second against one server', rate(all, catalogue) / rate(all, http), '×', ['≥', 0.95]),
    ],
  },
  store: {
    title: '100,000 sessions and 1,000,000 records in the store',
    lanes: [sessions, store].flatMap((workload) => lanes(workload, [CRUMBGATE])),
    judge: (all) => [
      finding('calls a second against an empty store', rate(all, store) / rate(all, sessions), '×', [
        '≥',
        0.9,
      ]),
      finding('peak memory', figure(all, 'peakMB', store), ' MB', ['<', 300]),
    ],
  },
  postgres: { ...feature(WORKLOADS.postgres, ['≥', 2]), skip: postgresMissing },
  biscuit: feature(WORKLOADS.biscuit),
  desktop: {
    title: desktop.title,
    lanes: [desktop, desktopLatency].flatMap((workload) => lanes(workload, [DIRECT, CRUMBGATE])),
    judge: (all) => [
      finding('calls', rate(all, desktop), '/s'),
      finding('added p50, one call in flight', addedMs(all, desktopLatency), ' ms'),
    ],
  },
  start: { title: 'Start', measure: measureStart },
  verify: { title: '`audit verify`', measure: measureVerify },
  issuer: { title: '`crumbgate issuer`', measure: measureExchanges },
  soak: { title: 'Soak on the large store', measure: measureSoak },
};
