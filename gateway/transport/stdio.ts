import type { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { messageOf } from '../common/errors.js';
import { NO_CAPABILITIES, readCapabilities } from '../protocol/capabilities.js';
import { LineWriter, readLines } from '../protocol/lines.js';
import {
  isRequest,
  type Message,
  ProtocolError,
  parseMessage,
  RPC,
  response,
  salvageId,
} from '../protocol/messages.js';
import type { Runtime } from '../relay/runtime.js';
import { Channel, type HostApprover, type Peer } from '../relay/types.js';

export interface StdioHost {
  readonly input: Readable;
  readonly output: Writable;
  readonly scope?: string;
  readonly approver: HostApprover;
  readonly stopped: Promise<void>;
  /** The gateway holds the token, since a desktop host has no place for one. */
  token(): string;
}

class StdioChannel extends Channel {
  constructor(
    readonly requestId: string,
    readonly send: (message: Message) => void,
  ) {
    super();
  }
}

/** Serves one host. Resolves when its input has ended, or `stopped` has, and every call has been answered. */
export async function serveStdio(runtime: Runtime, host: StdioHost): Promise<void> {
  const { relay } = runtime;
  const { input, output, scope, approver, token, stopped } = host;
  const { limits } = relay.context.settings.config;
  const underWay = new Set<Promise<void>>();
  let peer: Peer = { scope, connection: '', capabilities: NO_CAPABILITIES, approver, renewToken: token };
  let requests = 0;
  let notices: Channel | undefined;
  const lines = new LineWriter(output);
  const openChannel = (): Channel => new StdioChannel(String(++requests), sendIfRead);

  /** A host that has stopped reading loses notices, and is not read from either. */
  function sendIfRead(message: Message): void {
    if (output.writableLength <= limits.response_size) lines.write(message);
  }

  async function handle(line: Buffer): Promise<void> {
    let message: Message | undefined;
    try {
      message = parseMessage(line, limits.json_depth);
      if (isRequest(message) && message.method === 'initialize') {
        peer = { ...peer, capabilities: readCapabilities(message.params?.capabilities) };
      } else if ('method' in message && message.method === 'notifications/initialized') {
        notices?.cancel();
        notices = openChannel();
        relay.listen(token(), peer, notices).catch(() => {});
      }
      const answer = await relay.receive(relay.verify(token()), peer, message, openChannel());
      if (answer) lines.write(answer);
    } catch (thrown) {
      if (message && !isRequest(message)) return;
      const error =
        thrown instanceof ProtocolError ? thrown.body : { code: RPC.refused, message: messageOf(thrown) };
      lines.write(response(message ? message.id : salvageId(line), { error }));
    }
    if (output.writableLength > limits.response_size && !input.isPaused()) {
      input.pause();
      output.once('drain', () => input.resume());
    }
  }

  readLines(input, limits.request_size, {
    onLine: (line) => {
      const handling = handle(line).finally(() => underWay.delete(handling));
      underWay.add(handling);
    },
    onTooLong: () => {
      const message = `the request is over ${limits.request_size} bytes (limits.request_size)`;
      lines.write(response(null, { error: { code: RPC.invalidRequest, message } }));
    },
  });

  await Promise.race([finished(input).catch(() => {}), stopped]);
  input.destroy();
  await runtime.stop(Promise.all(underWay));
}
