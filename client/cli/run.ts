import { CommanderError } from "commander";
import { codeOf, describeError, UnavailableError, UsageError } from "../../core/errors.ts";
import { EXIT_CODES, USAGE_EXIT_CODE } from "../terminal/exit-codes.ts";
import { createProgram } from "./program.ts";
import { printJson, remark } from "../terminal/io.ts";

/** A reader that has gone, such as `head` or a closed terminal, only detaches this command. */
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => process.exit(codeOf(error) === "EPIPE" || codeOf(error) === "EIO" ? 0 : 1));
}

function report(error: unknown): number {
  const { name, message } = describeError(error);
  if (error instanceof CommanderError && error.exitCode === 0) return 0;
  if (name === "AbortError") return EXIT_CODES.cancelled;
  if (process.argv.includes("--json")) printJson({ error: { name, message } });
  if (error instanceof CommanderError) return USAGE_EXIT_CODE;
  const isExpected = error instanceof UsageError || error instanceof UnavailableError || name === "StoreError";
  const isFromSystem = error instanceof Error && "syscall" in error;
  remark(isExpected || isFromSystem ? message : ((error as Error | undefined)?.stack ?? message), "red");
  return error instanceof UsageError ? USAGE_EXIT_CODE : EXIT_CODES.failed;
}

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
