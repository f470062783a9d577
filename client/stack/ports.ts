import { randomInt } from "node:crypto";
import { connect, createServer } from "node:net";
import { UnavailableError } from "../../core/errors.ts";

export const LOOPBACK = "127.0.0.1";

export function isFree(port: number, host: string = LOOPBACK): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer((socket) => socket.destroy());
    probe.once("error", () => resolve(false));
    probe.listen(port, host, () => probe.close(() => resolve(true)));
  });
}

/** `preferred` if it is free. Otherwise one below the range of outgoing connections, which could take it in a restart. */
export async function choosePort(preferred: number | undefined): Promise<number> {
  if (preferred && (await isFree(preferred))) return preferred;
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(20_000, 32_000);
    if (await isFree(port)) return port;
  }
  throw new UnavailableError(`Cannot listen on ${LOOPBACK}. Check that this user may open local ports.`);
}

/** Whether anything listens at `host:port`. A missing port is Temporal's usual one. */
export function isListening(address: string): Promise<boolean> {
  const [, host, port = "7233"] = /^(?:\w+:\/\/)?\[?(.*?)\]?(?::(\d+))?\/?$/s.exec(address) ?? [];
  return new Promise<boolean>((resolve) => {
    const socket = connect({ host, port: Number(port), timeout: 5000 });
    const settle = (listening: boolean): void => {
      socket.destroy();
      resolve(listening);
    };
    socket.once("connect", () => settle(true));
    socket.once("error", () => settle(false));
    socket.once("timeout", () => settle(false));
  }).catch(() => false);
}
