import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { parseLayer } from "../../../client/config/layer.ts";
import { exitMarker } from "../../../core/host/sandboxes/guest/commands.ts";
import { readToExit } from "../../../core/host/sandboxes/guest/exit-marker.ts";
import { providerOf } from "../../../core/settings/processes.ts";
import { storedSettingsSchema } from "../../../core/settings/stored.ts";

const ID = "0123456789ab";

test.each([
  [`a\0b\0${exitMarker(ID)}143 0\n`, "a\0b\0", 143],
  [`first${exitMarker(ID)}0 1\nlater\0`, "firstlater\0", 0],
  [`cut off${exitMarker(ID)}1`, `cut off${exitMarker(ID)}1`, undefined],
])("a guest's stream %j reads the same wherever it is split", async (sent, output, exitCode) => {
  for (let at = 0; at <= sent.length; at++) {
    const read = readToExit(Readable.from([sent.slice(0, at), sent.slice(at)].map((part) => Buffer.from(part))), ID);
    expect([await text(read.output), await read.exitCode]).toEqual([output, exitCode]);
  }
});

test("naming an image or a provider turns the sandbox on, and a stored sandbox with neither is the OS's", () => {
  const layer = (sandbox: unknown) => parseLayer({ sandbox }, "a test").sandbox;
  expect(layer({ Image: "python" })).toEqual({ enabled: true, image: "python" });
  expect(layer({ provider: "daytona", enabled: false })).toEqual({ enabled: false, provider: "daytona" });
  expect(layer({ network: true })).toEqual({ network: true });
  expect(() => layer({ image: "--privileged" })).toThrow("the name of an image");

  const stored = { enabled: true, network: false, cpu_seconds: 1, memory_mb: 2, file_size_mb: 3 };
  const { sandbox } = storedSettingsSchema.parse({ sandbox: stored });
  expect([sandbox, providerOf(sandbox)]).toMatchObject([stored, "os"]);
});
