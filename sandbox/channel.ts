import type { Duplex } from "node:stream";
import { StringDecoder } from "node:string_decoder";

/**
 * Carries messages of a few well-formed texts each. Node's own channel either escapes a text, which is slow for a long
 * one, or builds a serializer for it, which is slow for a short one.
 */
export class Channel {
  readonly #socket: Duplex;
  readonly #onMessage: (texts: string[]) => void;
  readonly #decoder = new StringDecoder();
  #unread = "";
  /** Of the texts of the message that is coming in. */
  #lengths: number[] | undefined;

  constructor(socket: Duplex, onMessage: (texts: string[]) => void) {
    this.#socket = socket;
    this.#onMessage = onMessage;
    socket.on("data", (bytes: Buffer) => this.receive(bytes));
  }

  get isOpen(): boolean {
    return this.#socket.writable;
  }

  send(texts: string[]): void {
    if (this.isOpen) this.#socket.write(`${texts.map((text) => text.length).join()}\n${texts.join("")}`);
  }

  /** A socket with `onread` emits no data, so its owner calls this. The bytes may be overwritten afterwards. */
  receive(bytes: Uint8Array): void {
    this.#unread += this.#decoder.write(bytes);
    for (;;) {
      if (!this.#lengths) {
        const end = this.#unread.indexOf("\n");
        if (end < 0) return;
        this.#lengths = this.#take(end + 1)
          .split(",")
          .map(Number);
      }
      if (this.#unread.length < this.#lengths.reduce((sum, length) => sum + length)) return;
      const texts = this.#lengths.map((length) => this.#take(length));
      this.#lengths = undefined;
      this.#onMessage(texts);
    }
  }

  #take(length: number): string {
    const text = this.#unread.slice(0, length);
    this.#unread = this.#unread.slice(length);
    return text;
  }
}
