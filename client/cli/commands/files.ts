import { createReadStream, createWriteStream, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { plural } from "../../../core/text.ts";
import { print, printJson } from "../../terminal/io.ts";
import { withSession } from "../flags.ts";

type Output = { json?: boolean };

const JSON_HELP = "print the result as JSON";

export function registerFileCommands(program: Command): void {
  program
    .command("upload <id> <file> [path]")
    .description("copy a file into a session's workspace, wherever that is")
    .option("--json", JSON_HELP)
    .action((typed: string, file: string, path = "", flags: Output) =>
      withSession(typed, async (perdure, sessionId) => {
        if (!statSync(file, { throwIfNoEntry: false })?.isFile())
          throw new UsageError(`${file} is not a file. To copy a folder, pack it with tar first.`);
        const target = /(^|\/)\.?$/.test(path) ? join(path, basename(file)) : path;
        const saved = await perdure.upload(target, createReadStream(file), { sessionId });
        if (flags.json) printJson(saved);
        else print(`Copied ${plural(saved.bytes, "byte")} to ${saved.path}.`);
      }),
    );

  program
    .command("download <id> <path> [file]")
    .description("copy a file out of a session's workspace, wherever that is")
    .option("--json", JSON_HELP)
    .action((typed: string, path: string, named: string | undefined, flags: Output) =>
      withSession(typed, async (perdure, sessionId) => {
        const place = named ?? ".";
        const file = statSync(place, { throwIfNoEntry: false })?.isDirectory() ? join(place, basename(path)) : place;
        if (file !== named && statSync(file, { throwIfNoEntry: false }))
          throw new UsageError(`${file} exists. To replace it, name it as the last argument.`);
        const { content, ...found } = await perdure.download(path, { sessionId });
        const staged = `${file}.${process.pid}.part`;
        try {
          await pipeline(content, createWriteStream(staged));
          await rename(staged, file);
        } finally {
          await rm(staged, { force: true });
        }
        if (flags.json) printJson({ ...found, file });
        else print(`Copied ${plural(found.bytes, "byte")} to ${file}.`);
      }),
    );
}
