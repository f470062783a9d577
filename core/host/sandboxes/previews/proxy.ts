// A link is http://127.0.0.1:PORT/KEY/, which any program can follow. A browser is sent on to http://KEY.localhost:PORT/.
// There the app has the whole path to itself, and shares no origin and no cookies with anything else on this machine.
import { timingSafeEqual } from "node:crypto";
import { Agent, createServer, type IncomingMessage, request, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import type { SandboxRecord } from "../contract.ts";
import { keyOf } from "./links.ts";

const KEY = "(\\d{1,5})-[0-9a-f]{32}";
const IN_HOST = new RegExp(`^(${KEY})\\.localhost(?::\\d+)?$`);
const IN_PATH = new RegExp(`^/(${KEY})(?:/|(?=\\?|$))`);

type Target = { key: string; port: number; path: string; isInPath: boolean };

function targetOf(record: SandboxRecord, { url = "/", headers }: IncomingMessage): Target | undefined {
  const inHost = IN_HOST.exec(headers.host ?? "");
  const [whole = "", key = "", digits] = inHost ?? IN_PATH.exec(url) ?? [];
  const port = Number(digits);
  const [given, right] = [Buffer.from(key), Buffer.from(keyOf(record, port))];
  if (given.length !== right.length || !timingSafeEqual(given, right)) return undefined;
  return { key, port, path: inHost ? url : `/${url.slice(whole.length)}`, isInPath: !inHost };
}

/** The app knows nothing of the key in the path, so its redirects to itself would lose it. */
function withKey(location: string, { key }: Target, host: string | undefined): string {
  const path = location.startsWith(`http://${host}/`) ? location.slice(`http://${host}`.length) : location;
  return /^\/(?!\/)/.test(path) ? `/${key}${path}` : location;
}

function refuse(response: ServerResponse, status: number, text: string): void {
  if (response.headersSent) response.destroy();
  else response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(`${text}\n`);
}

export function createPreviewProxy(record: SandboxRecord, connect: (port: number) => Duplex): Server {
  // Each connection costs a process, so they are kept. The agent expects these methods of a socket.
  const nothing = (): void => {};
  const asSocket = { setKeepAlive: nothing, setTimeout: nothing, ref: nothing, unref: nothing };
  const agent = Object.assign(new Agent({ keepAlive: true, maxFreeSockets: 6 }), {
    createConnection: ({ port }: { port: number }) => Object.assign(connect(port), asSocket),
  });

  const server = createServer({ requestTimeout: 0 }, (incoming, outgoing): void => {
    const { method, headers, socket } = incoming;
    const target = targetOf(record, incoming);
    if (!target) return refuse(outgoing, 404, 'This is no preview link. "perdure show ID" prints those of a session.');
    const { key, port, path, isInPath } = target;
    // Only browsers send this header.
    if (isInPath && headers["sec-fetch-site"]) {
      const ownPort = /:(\d+)$/.exec(headers.host ?? "")?.[1] ?? socket.localPort;
      return void outgoing.writeHead(307, { location: `http://${key}.localhost:${ownPort}${path}` }).end();
    }
    const forwarded = request({ agent, port, method, path, headers }, (reply) => {
      const { location } = reply.headers;
      const moved = isInPath && location ? { location: withKey(location, target, headers.host) } : {};
      // Otherwise each site that the app links to would learn the key.
      const replyHeaders = { "referrer-policy": "same-origin", ...reply.headers, ...moved };
      outgoing.writeHead(reply.statusCode ?? 502, replyHeaders).flushHeaders();
      pipeline(reply, outgoing, () => {});
    });
    forwarded.on("error", () => refuse(outgoing, 502, `Nothing answers on port ${port} of the sandbox ${record.id}.`));
    outgoing.on("close", () => outgoing.writableFinished || forwarded.destroy());
    incoming.pipe(forwarded);
  });

  return server.on("upgrade", (incoming: IncomingMessage, socket: Socket, head: Buffer): void => {
    socket.on("error", () => {});
    const target = targetOf(record, incoming);
    if (!target) return void socket.end("HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n");
    const app = connect(target.port);
    const lines = incoming.rawHeaders.map((text, index) => (index % 2 ? `${text}\r\n` : `${text}: `));
    app.write(`${incoming.method} ${target.path} HTTP/1.1\r\n${lines.join("")}\r\n`, "latin1");
    app.write(head);
    pipeline(socket, app, socket, () => {});
  });
}
