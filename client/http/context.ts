import type { Api } from "./api.ts";
import type { Served } from "./reach.ts";

/** What every route works with. */
export interface ServerContext extends Served {
  api: Api;
}
