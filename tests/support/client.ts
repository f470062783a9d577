import { Perdure as Client } from "../../client/client.ts";
import { type Backend, type ConnectOptions, openBackend } from "../../client/sessions/backend.ts";

export type Perdure = Client & { backend: Backend };

/** Like the library's `connect`, but keeps hold of the backend, for tests that look into the store or Temporal. */
export async function connect(options: ConnectOptions): Promise<Perdure> {
  const backend = await openBackend(options);
  return Object.assign(new Client(backend), { backend });
}
