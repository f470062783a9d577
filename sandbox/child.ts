// The entry point of a sandbox process.
import { type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import { messageOf } from "../core/errors.ts";
import type { Language } from "../core/settings/scripts.ts";
import type { HostedMachine, Runtime } from "./adapter.ts";
import { Channel } from "./channel.ts";
import { Starved } from "./engine.ts";
import type { Packed } from "./packed.ts";
import type { Order, Reply } from "./process.ts";

const machines = new Map<number, Promise<HostedMachine>>();
const runtimes = new Map<Language, Promise<Runtime>>();

function runtimeFor(language: Language): Promise<Runtime> {
  if (!runtimes.has(language)) runtimes.set(language, import(`./${language}/runtime.ts`));
  return runtimes.get(language)!;
}

function reply(message: Reply): void {
  channel.send([JSON.stringify(message)]);
}

async function obey(order: Order, delivery: Packed): Promise<void> {
  if (order.kind === "warm") return (await runtimeFor(order.language)).warm?.();
  const { machine } = order;
  if (order.kind === "dispose") {
    const disposed = machines.get(machine);
    machines.delete(machine);
    return (await disposed)?.dispose();
  }
  if (order.kind === "measure") return reply({ machine, answer: await (await machines.get(machine)!).measureMb() });
  const { program, isReplay, alone = false } = order;
  if (program) {
    const started = runtimeFor(program.language).then((runtime) => runtime.startMachine(program, alone));
    machines.set(machine, started);
  }
  reply({ machine, answer: await (await machines.get(machine)!).react(delivery, isReplay) });
}

/** `process.exit` would wait for a busy isolate. */
function die(): void {
  process.kill(process.pid, "SIGKILL");
}

/** To read into one buffer is much quicker than a stream, which makes a new one for each message. */
const onread: OnReadOpts = {
  buffer: Buffer.allocUnsafe(64 * 1024),
  callback(length, buffer): boolean {
    channel.receive(buffer.subarray(0, length));
    return true;
  },
};

// The socket closes however the parent ends. Ctrl-C is the parent's to handle.
const socket = new Socket({ fd: 3, onread } as SocketConstructorOpts).on("end", die).on("error", die);
process.on("SIGINT", () => {});

const channel = new Channel(socket, ([header = "", ...delivery]): void => {
  const order = JSON.parse(header) as Order;
  obey(order, delivery as Packed).catch((error: unknown) => {
    if (order.kind === "deliver" || order.kind === "measure")
      reply({ machine: order.machine, fault: messageOf(error), isStarved: error instanceof Starved });
  });
});
