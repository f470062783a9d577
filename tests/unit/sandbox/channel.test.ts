import { PassThrough } from "node:stream";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { Channel } from "../../../sandbox/channel.ts";
import { pack, unpack } from "../../../sandbox/packed.ts";

const text = fc.string({ unit: fc.constantFrom("a", "1", ",", "\n", "é", "\ufeff", "😀", "\0") });

test("messages arrive whole and in order, wherever their bytes are cut", () => {
  const messages = fc.array(fc.array(text, { minLength: 1, maxLength: 3 }));
  const property = fc.property(messages, fc.integer({ min: 1, max: 40 }), (sent, size) => {
    const written: string[] = [];
    const out = Object.assign(new PassThrough(), { write: (chunk: string) => written.push(chunk) > 0 });
    const sender = new Channel(out, () => {});
    for (const message of sent) sender.send(message);

    const received: string[][] = [];
    const receiver = new Channel(new PassThrough(), (message) => received.push(message));
    const bytes = Buffer.from(written.join(""));
    const piece = Buffer.alloc(size);
    for (let start = 0; start < bytes.length; start += size) {
      // The sandbox reads each piece into the same buffer.
      receiver.receive(piece.subarray(0, bytes.copy(piece, 0, start)));
    }
    expect(received).toEqual(sent);
  });
  fc.assert(property, { seed: 1 });
});

test.each(["", "plain", "half of \ud83d a pair"])("the result %j survives packing and UTF-8", (value) => {
  const delivery = { settled: [{ id: 3, outcome: { ok: true as const, value } }] };
  expect(unpack(pack(delivery).map((part) => Buffer.from(part).toString()) as any)).toEqual(delivery);
});
