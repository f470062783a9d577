// The entry point of a sandbox process.
import { messageOf } from "../core/errors.ts";
import type { Language } from "../core/settings/scripts.ts";
import type { Runtime } from "./adapter.ts";
import type { Machine } from "./engine.ts";
import type { Order, Reply } from "./process.ts";

const machines = new Map<number, Promise<Machine>>();
const runtimes = new Map<Language, Promise<Runtime>>();

function runtimeFor(language: Language): Promise<Runtime> {
  if (!runtimes.has(language)) runtimes.set(language, import(`./${language}/runtime.ts`));
  return runtimes.get(language)!;
}

function reply(message: Reply): void {
  process.send!(message);
}

async function obey(order: Order): Promise<void> {
  if (order.kind === "warm") return (await runtimeFor(order.language)).warm?.();
  const { machine } = order;
  if (order.kind === "dispose") {
    const disposed = machines.get(machine);
    machines.delete(machine);
    return (await disposed)?.dispose();
  }
  const { program, delivery } = order;
  if (program) {
    const started = runtimeFor(program.language).then((runtime) => runtime.startMachine(program));
    machines.set(machine, started);
  }
  reply({ machine, reaction: await (await machines.get(machine)!).turn(delivery) });
}

/** `process.exit` would wait for a busy isolate. */
function die(): void {
  process.kill(process.pid, "SIGKILL");
}

process.on("message", (order: Order) => {
  obey(order).catch((error: unknown) => {
    if (order.kind === "turn") reply({ machine: order.machine, fault: messageOf(error) });
  });
});
// The channel closes however the parent ends. Ctrl-C is the parent's to handle.
process.on("disconnect", die).on("error", die);
process.on("SIGINT", () => {});
if (!process.connected) die();
