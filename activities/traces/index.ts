import type { Logger } from "../../core/host/logger.ts";
import type { Environment } from "../../core/host/paths.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Session } from "../../core/session.ts";
import type { Toolboxes } from "../toolbox/toolboxes.ts";

export interface Tracer {
  committed(session: Session): void;
  close(): Promise<void>;
}

export function createTracer(_parts: { store: Store; toolboxes: Toolboxes; env: Environment; log: Logger }): Tracer {
  return { committed(): void {}, async close(): Promise<void> {} };
}
