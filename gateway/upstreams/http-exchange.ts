import type { IncomingHttpHeaders } from 'node:http';
import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { messageOf } from '../common/errors.js';
import { Gathering, PATIENCE } from '../common/gathering.js';
import type { Limits } from '../config/schema.js';
import { joinChunks } from '../protocol/lines.js';
import { isResponse, type Message, parseMessage } from '../protocol/messages.js';
import { tooLarge, UpstreamError } from './wire.js';

export interface ExchangeEvents {
  /** May return an error, which ends the exchange. */
  onStart(status: number, headers: IncomingHttpHeaders): UpstreamError | undefined;
  onMessage(message: Message): void;
  onEnd(error?: UpstreamError): void;
}

const arrivals = new Gathering(PATIENCE);

/** Reads one HTTP response, JSON or SSE, as messages. A raw undici handler: streams cost more than the relay. */
export class HttpExchange implements Dispatcher.DispatchHandler {
  lastEventId?: string;
  retryMs?: number;
  #controller?: Dispatcher.DispatchController;
  #lingering?: NodeJS.Timeout;
  #status = 0;
  #ended = false;
  #unreadBytes = 0;
  readonly #chunks: Buffer[] = [];
  #stream?: { parser: EventSourceParser; decoder: StringDecoder };

  constructor(
    private readonly limits: Limits,
    private readonly events: ExchangeEvents,
  ) {}

  /** Ends the exchange, and tells nobody. */
  abort(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#controller?.abort(new Error('aborted'));
  }

  /** A server need not end a stream after its answer, and would then hold the socket for good. */
  endWithin(milliseconds: number): void {
    if (this.#stream) this.#lingering ??= setTimeout(() => this.abort(), milliseconds).unref();
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#ended) controller.abort(new Error('aborted'));
  }

  onResponseStart(_controller: unknown, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#status = status;
    const error = this.events.onStart(status, headers);
    if (error) this.#fail(error);
    else if (String(headers['content-type']).startsWith('text/event-stream')) this.#openStream();
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    if (this.#stream) this.#inTurn(() => this.#take(chunk));
    else this.#take(chunk);
  }

  onResponseEnd(): void {
    this.#inTurn(() => {
      if (this.#chunks.length > 0) this.#read(joinChunks(this.#chunks));
      this.#end(this.#status < 300 ? undefined : this.#statusError());
    });
  }

  onResponseError(_controller: unknown, error: NodeJS.ErrnoException): void {
    this.#inTurn(() => this.#end(this.#lossError(error)));
  }

  /** All that tells of a message or an ending goes through here, so that none overtakes another. */
  #inTurn(step: () => void): void {
    arrivals
      .join()
      .then(step)
      .catch((error) => this.#fail(this.#lossError(error)));
  }

  #take(chunk: Buffer): void {
    this.#unreadBytes += chunk.length;
    if (this.#unreadBytes > this.limits.response_size) this.#fail(tooLarge(this.limits.response_size));
    else if (this.#stream) this.#stream.parser.feed(this.#stream.decoder.write(chunk));
    else this.#chunks.push(chunk);
  }

  #openStream(): void {
    const parser = createParser({
      onEvent: ({ id, data }) => {
        this.#unreadBytes = 0;
        this.lastEventId = id ?? this.lastEventId;
        if (data) this.#read(data);
      },
      onRetry: (milliseconds) => {
        this.retryMs = milliseconds;
      },
    });
    this.#stream = { parser, decoder: new StringDecoder() };
  }

  #read(source: string | Buffer): void {
    if (this.#ended) return;
    let message: Message;
    try {
      message = parseMessage(source, this.limits.json_depth);
    } catch (error) {
      if (this.#status === 202) return;
      const invalid = new UpstreamError('upstream_invalid', `sent a bad message: ${messageOf(error)}`);
      this.#fail(this.#status < 300 ? invalid : this.#statusError());
      return;
    }
    if (this.#status < 300 || isResponse(message)) this.events.onMessage(message);
  }

  #lossError(error: NodeJS.ErrnoException): UpstreamError {
    const how = this.#status ? 'broke off its answer' : 'could not be reached';
    return new UpstreamError('upstream_unavailable', `${how} (${error.code ?? error.name})`);
  }

  #statusError(): UpstreamError {
    const hint = this.#status < 400 ? '; redirects are not followed, so configure the final URL' : '';
    return new UpstreamError('upstream_unavailable', `answered HTTP ${this.#status}${hint}`);
  }

  #fail(error: UpstreamError): void {
    this.#end(error);
    this.#controller?.abort(error);
  }

  #end(error?: UpstreamError): void {
    if (this.#ended) return;
    this.#ended = true;
    clearTimeout(this.#lingering);
    this.events.onEnd(error);
  }
}
