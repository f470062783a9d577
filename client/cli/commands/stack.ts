import type { Command } from "commander";
import type { Check, Installation, StackStatus } from "../../index.ts";
import { print, printJson } from "../../terminal/io.ts";
import { openInstallation } from "../flags.ts";

interface Report {
  json: unknown;
  text: string;
}

function describeStatus(status: StackStatus): string {
  const pid = (value: number | null): string | null => (value ? `pid ${value}` : null);
  const rows = {
    Stack: status.state,
    Temporal: [status.temporalAddress, pid(status.serverPid)].filter(Boolean).join(", "),
    "Web UI": status.uiUrl,
    Worker: [pid(status.workerPid), status.outdated && "of another build"].filter(Boolean).join(", "),
    Home: status.home,
    Logs: status.logs,
    Problem: status.problem,
  };
  return Object.entries(rows)
    .flatMap(([label, value]) => (value ? [label.padEnd(10) + value] : []))
    .join("\n");
}

function describeCheck(check: Check): string {
  const head = check.status.padEnd(9) + check.name.padEnd(16);
  return head + check.detail + (check.status === "ok" ? "" : `\n${" ".repeat(head.length)}${check.fix}`);
}

function reportStatus(status: StackStatus): Report {
  return { json: status, text: describeStatus(status) };
}

export function registerStackCommands(program: Command): void {
  const add = (name: string, description: string, run: (installation: Installation) => Promise<Report>): void => {
    program
      .command(name)
      .description(description)
      .option("--json", "print one JSON value")
      .action(async (options: { json?: boolean }) => {
        const { json, text } = await run(await openInstallation());
        if (options.json) printJson(json, true);
        else print(text);
      });
  };

  add("up", "start the local Temporal server and worker", (installation) => installation.up().then(reportStatus));
  add("down", "stop them; sessions go on at the next start", (installation) => installation.down().then(reportStatus));
  add("status", "show the local stack, without starting it", (installation) =>
    installation.status().then(reportStatus),
  );
  add("doctor", "check the set-up, and say how to repair it", async (installation) => {
    const checks = await installation.doctor();
    const ok = checks.every((check) => check.status !== "error");
    if (!ok) process.exitCode = 1;
    return { json: { ok, checks }, text: checks.map(describeCheck).join("\n") };
  });
}
