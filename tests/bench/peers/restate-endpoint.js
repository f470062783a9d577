import { once } from "node:events";
import { createServer } from "node:http2";
import { createEndpointHandler } from "@restatedev/restate-sdk";

// The SDK calls this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};

function logger({ level }, ...message) {
  if (level === "error") console.error(...message);
}

/** Serves a service to Restate, and gives its port. The SDK's own `serve` would listen on every interface. */
export async function serveService(service, port = 0) {
  const server = createServer(createEndpointHandler({ services: [service], logger })).listen(port, "127.0.0.1");
  await once(server, "listening");
  return server.address().port;
}
