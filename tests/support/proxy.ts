import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { afterEach } from "@jest/globals";

const stops: (() => unknown)[] = [];
afterEach(() => stops.splice(0).forEach((stop) => stop()));

/** A proxy for one test. Whatever host it is asked for, it leads to that port on loopback. */
export async function startProxy(status = 200) {
  const targets: string[] = [];
  const credentials: (string | undefined)[] = [];
  const server = createServer().on("connect", ({ url = "", headers }, socket: Socket) => {
    targets.push(url);
    credentials.push(headers["proxy-authorization"]);
    stops.push(() => socket.destroy());
    socket.on("error", () => {}).write(`HTTP/1.1 ${status} Answer\r\n\r\n`);
    if (status === 200) pipeline(socket, connect(Number(url.split(":").at(-1)), "127.0.0.1"), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  stops.push(() => server.close());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, env: { HTTP_PROXY: `http://${host}` }, targets, credentials };
}

/** The same loopback server, under an address that is not exempt from a proxy. */
export const viaProxy = (url: string) => url.replace("127.0.0.1", "[::ffff:7f00:1]");
