import { PassThrough, type Readable } from "node:stream";
import { exitMarker } from "./commands.ts";

const MAX_REPORT_BYTES = 8;

/**
 * One of a guest command's streams, without the marker of its shell's exit. `exitCode` is undefined if the stream ends
 * with none. `output` goes on past the marker only if the shell left processes.
 */
export function readToExit(source: Readable, id: string): { output: Readable; exitCode: Promise<number | undefined> } {
  const marker = Buffer.from(exitMarker(id));
  const output = new PassThrough();
  const exitCode = new Promise<number | undefined>((resolve) => {
    // What may be the start of the marker waits for the next chunk.
    let held = Buffer.alloc(0);
    const scan = (chunk: Buffer): void => {
      const bytes = Buffer.concat([held, chunk]);
      const at = bytes.indexOf(marker);
      const after = at + marker.length;
      const report = at < 0 ? null : /^(\d+) ([01])\n/.exec(bytes.toString("latin1", after, after + MAX_REPORT_BYTES));
      if (!report) {
        const last = bytes.lastIndexOf(0);
        const keepFrom = last >= 0 && bytes.length - last < marker.length + MAX_REPORT_BYTES ? last : bytes.length;
        output.write(bytes.subarray(0, keepFrom));
        held = bytes.subarray(keepFrom);
        return;
      }
      source.off("data", scan).off("close", giveUp);
      output.write(Buffer.concat([bytes.subarray(0, at), bytes.subarray(after + report[0].length)]));
      if (report[2] === "0") output.end();
      else source.on("data", (more: Buffer) => output.write(more)).on("close", () => output.end());
      resolve(Number(report[1]));
    };
    const giveUp = (): void => {
      output.end(held);
      resolve(undefined);
    };
    source.on("error", () => {});
    source.on("data", scan).on("close", giveUp);
  });
  return { output, exitCode };
}
