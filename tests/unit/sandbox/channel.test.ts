import { PassThrough } from "node:stream";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { Channel } from "../../../sandbox/channel.ts";
import { pack, unpack } from "../../../sandbox/packed.ts";

const text = fc.string({ unit: fc.constantFrom("a", "1", ",", "\n", "é", "\ufeff", "😀", "\0") });

test("messages arrive whole and in order, wherever their bytes are cut", async () => {
  const messages = fc.array(fc.array(text, { minLength: 1, maxLength: 3 }));
  const property = fc.asyncProperty(messages, fc.integer({ min: 1, max: 40 }), async (sent, size) => {
    const written: string[] = [];
    const out = Object.assign(new PassThrough(), { write: (chunk: string) => written.push(chunk) > 0 });
    const sender = new Channel(out, () => {});
    for (const message of sent) sender.send(message);

    const received: string[][] = [];
    const wire = new PassThrough();
    void new Channel(wire, (message) => received.push(message));
    const bytes = Buffer.from(written.join(""));
    for (let start = 0; start < bytes.length; start += size) wire.write(bytes.subarray(start, start + size));
    await new Promise((resolve) => wire.on("end", resolve).end());
    expect(received).toEqual(sent);
  });
  await fc.assert(property, { seed: 1 });
});

test.each(["", "plain", "half of \ud83d a pair"])("the result %j survives packing and UTF-8", (value) => {
  const delivery = { settled: [{ id: 3, outcome: { ok: true as const, value } }] };
  expect(unpack(pack(delivery).map((part) => Buffer.from(part).toString()) as any)).toEqual(delivery);
});
