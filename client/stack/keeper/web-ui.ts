// Temporal's Web UI answers any Host and Origin, so any page that its user visits could read histories and send signals.
// It cannot be told otherwise. So it listens where no browser will connect, and people reach it through a proxy that checks.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, request, type Server } from "node:http";
import { pipeline } from "node:stream";
import { UnavailableError } from "../../../core/errors.ts";
import { foreignHeader } from "../../same-site.ts";
import { isFree, LOOPBACK } from "../ports.ts";

/** Of the ports that the Fetch standard has browsers refuse, those that need no privilege and are rarely in use. */
const BLOCKED_PORTS = [1719, 1720, 1723, 3659, 4045, 6566, 6665, 6666, 6667, 6668, 6669, 6697, 10080];

type Address = { host: string; port: number };

export async function chooseHiddenAddress(): Promise<Address> {
  // On Linux all of 127.0.0.0/8 is loopback, so any number of homes can share these few ports.
  const host =
    process.platform === "linux" ? `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}` : LOOPBACK;
  for (const port of BLOCKED_PORTS) if (await isFree(port, host)) return { host, port };
  throw new UnavailableError(
    `Temporal's Web UI needs one of the ports ${BLOCKED_PORTS.join(", ")}. Stop another home's stack with "perdure down".`,
  );
}

export async function serveWebUi(port: number, hidden: Address): Promise<Server> {
  const proxy = createServer((incoming, outgoing): void => {
    const { method, url: path, headers } = incoming;
    const refuse = (status: number, text: string): void =>
      void outgoing.writeHead(status, { "content-type": "text/plain" }).end(`${text}\n`);
    const foreign = foreignHeader(headers.host ?? "", headers.origin);
    if (foreign) return refuse(403, `This ${foreign} is another site's. Open http://${LOOPBACK}:${port}.`);

    const forwarded = request({ ...hidden, method, path, headers, agent: false }, (reply) => {
      pipeline(reply, outgoing.writeHead(reply.statusCode ?? 502, reply.headers), () => {});
    });
    forwarded.on("error", () => (outgoing.headersSent ? outgoing.destroy() : refuse(502, "Temporal is starting.")));
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  });
  await once(proxy.listen(port, LOOPBACK), "listening");
  return proxy;
}
