import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { getDefaultEnvironment } from '@modelcontextprotocol/sdk/client/stdio.js';
import spawn from 'cross-spawn';
import { messageOf } from '../common/errors.js';
import type { Limits } from '../config/schema.js';
import type { ServerSettings } from '../config/server-schema.js';
import { LineWriter, readLines } from '../protocol/lines.js';
import { type Message, parseMessage, salvageId } from '../protocol/messages.js';
import { type Delivery, tooLarge, UpstreamError, type Wire, type WireEvents } from './wire.js';

const EXIT_GRACE_MS = 500;
const DIAGNOSTICS_LENGTH = 2000;
const HAS_PROCESS_GROUPS = process.platform !== 'win32';

const running = new Set<StdioWire>();
process.on('exit', () => {
  for (const wire of running) wire.signal('SIGKILL');
});

/** One child process, in a process group of its own so that whatever it starts ends with it. */
export class StdioWire implements Wire {
  readonly isHttp = false;
  readonly stateful = true;
  diagnostics = '';
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lines: LineWriter;
  readonly #exited: Promise<unknown>;

  constructor(
    { command = '', args, env, cwd }: ServerSettings,
    private readonly limits: Limits,
    private readonly events: WireEvents,
  ) {
    const options = { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: HAS_PROCESS_GROUPS };
    const child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
    this.#child = child;
    const lost = (why: string): void => events.onLost(new UpstreamError('upstream_unavailable', why));
    this.#exited = new Promise((resolve) => child.on('exit', resolve).on('error', resolve));
    // Out of file descriptors, Node returns a child without pipes and reports the error later.
    if (!child.stdin)
      throw new UpstreamError('upstream_unavailable', 'could not be started (too many open files)');
    this.#lines = new LineWriter(child.stdin);
    running.add(this);
    child.on('error', (error: NodeJS.ErrnoException) =>
      lost(`could not be started (${error.code}: ${command})`),
    );
    child.on('exit', () => this.signal('SIGKILL'));
    child.on('close', (status, signal) => lost(`exited with ${signal ?? `status ${status}`}`));
    // A broken pipe means that the process has gone, which `close` reports.
    child.stdin.on('error', () => {});
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.diagnostics = (this.diagnostics + text).slice(-DIAGNOSTICS_LENGTH);
    });
    readLines(child.stdout, limits.response_size, {
      onLine: (line) => this.#read(line),
      onTooLong: () => events.onLost(tooLarge(limits.response_size)),
    });
  }

  send(message: Message, delivery: Delivery): () => void {
    if (this.#child.stdin.writableLength > 4 * this.limits.request_size) {
      delivery.onEnd(new UpstreamError('upstream_unavailable', 'is not reading its input'));
    } else this.#lines.write(message);
    return () => {};
  }

  async close(): Promise<void> {
    this.#lines.flush();
    this.#child.stdin.end();
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      await Promise.race([this.#exited, delay(EXIT_GRACE_MS, undefined, { ref: false })]);
      this.signal(signal);
    }
    await this.#exited;
    running.delete(this);
  }

  signal(signal: NodeJS.Signals): void {
    const { pid } = this.#child;
    if (pid === undefined || !running.has(this)) return;
    // After SIGKILL the id may go to another process, so it is never signalled again.
    if (signal === 'SIGKILL') running.delete(this);
    try {
      process.kill(HAS_PROCESS_GROUPS ? -pid : pid, signal);
    } catch {
      // Nothing is left of the group.
    }
  }

  #read(line: Buffer): void {
    let message: Message;
    try {
      message = parseMessage(line, this.limits.json_depth);
    } catch (error) {
      // Many servers print banners to stdout; only a line that answers a request is an error.
      const id = salvageId(line);
      const fault = new UpstreamError('upstream_invalid', `sent a bad message: ${messageOf(error)}`);
      if (id !== null) this.events.onUnreadable(id, fault);
      return;
    }
    this.events.onMessage(message);
  }
}
