import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterEach } from "@jest/globals";
import { stopServer } from "../../support/basics.ts";

const stops: (() => Promise<unknown>)[] = [];
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

/** A loopback server for one test, with the requests that it has had. */
export async function serve(answer: (response: ServerResponse, request: IncomingMessage) => unknown) {
  const requests: (Pick<IncomingMessage, "method" | "url" | "headers"> & { body: string })[] = [];
  const server = createServer(async (request, response) => {
    requests.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    answer(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => stopServer(server);
  stops.push(stop);
  const { port } = server.address() as AddressInfo;
  return { port, url: `http://127.0.0.1:${port}`, rule: `web_fetch(127.0.0.1:${port})`, requests, stop };
}
