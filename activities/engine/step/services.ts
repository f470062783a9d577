import type { Logger } from "../../../core/host/logger.ts";
import type { Environment } from "../../../core/host/paths.ts";
import type { Store } from "../../../core/host/store/index.ts";
import type { Session } from "../../../core/session.ts";
import type { Settings } from "../../../core/settings/index.ts";
import type { Sandbox } from "../../../sandbox/engine.ts";
import type { RunningWork } from "../running-work.ts";
import type { IdleScripts } from "../live/idle-scripts.ts";
import type { Provider } from "../provider.ts";
import type { Toolboxes } from "../toolbox/toolboxes.ts";
import type { StepHooks } from "./hooks.ts";

/** The points at which crash tests kill the worker. */
type CrashPoint = "before-claim" | "after-claim" | "after-effect" | "after-result" | "before-commit" | "after-commit";

/** What a worker gives its activities. */
export interface Services {
  store: Store;
  sandbox: Sandbox;
  toolboxes: Toolboxes;
  runningWork: RunningWork;
  idleScripts: IdleScripts;
  hooks: readonly StepHooks[];
  /** The session's model. `beforeSend` can stop a request by throwing. */
  createProvider(settings: Settings, env: Environment, beforeSend?: () => void): Promise<Provider>;
  /** The worker's own environment. */
  env: Environment;
  log: Logger;
  /** Told of each step that this worker commits. */
  committed(session: Session): void;
  /** Lets a test reach sprints with a short script. */
  callsBeforeSharing?: number;
  /** Lets a test kill or freeze the worker at an exact point. */
  reached?(point: CrashPoint): void;
}
