import type { Readable, Writable } from 'node:stream';
import type { Message } from './messages.js';
import { encodeMessage } from './verbatim.js';

const NEWLINE = 0x0a;
const MOST_HELD = 65_536;

export interface LineHandlers {
  onLine(line: Buffer): void;
  /** Called once for a line past the limit. The rest of that line is skipped, not kept. */
  onTooLong(): void;
}

/** The stdio framing: one message a line. Lines come whole, so no character is split. Blank ones, LF or CRLF, are skipped. */
export function readLines(input: Readable, maxBytes: number, { onLine, onTooLong }: LineHandlers): void {
  let parts: Buffer[] = [];
  let length = 0;

  function keep(part: Buffer): void {
    const fitted = length <= maxBytes;
    length += part.length;
    if (length <= maxBytes) parts.push(part);
    else if (fitted) {
      parts = [];
      onTooLong();
    }
  }

  input.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      keep(chunk.subarray(start, end));
      const line = joinChunks(parts);
      parts = [];
      length = 0;
      start = end + 1;
      if (line.length > 1) onLine(line);
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  });
}

/** A line leaves at once, which wakes its reader. Short ones right behind it leave together, in one write. */
export class LineWriter {
  /** Undefined while the next line would be a first. */
  #held?: string;

  constructor(private readonly output: Writable) {}

  write(message: Message): void {
    const line = encodeMessage(message, '', '\n');
    if (this.#held !== undefined && typeof line === 'string' && this.#held.length + line.length < MOST_HELD) {
      this.#held += line;
      return;
    }
    this.flush();
    this.output.write(line);
    this.#held = '';
    process.nextTick(() => this.flush());
  }

  flush(): void {
    if (this.#held) this.output.write(this.#held);
    this.#held = undefined;
  }
}

/** `Buffer.concat` without the copy that it makes of a lone chunk. */
export function joinChunks(chunks: readonly Buffer[]): Buffer {
  return chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
}
