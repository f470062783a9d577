// The same as client.ts, for programs that run on the build.
import { Perdure } from "../../dist/client/client.js";
import { openBackend } from "../../dist/client/sessions/backend.js";

export async function connect(options) {
  const backend = await openBackend(options);
  return Object.assign(new Perdure(backend), { backend });
}
