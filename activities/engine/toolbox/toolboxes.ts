import { LRUCache } from "lru-cache";
import { readEnvironment } from "../../../core/host/environment/saved.ts";
import type { Logger } from "../../../core/host/logger.ts";
import { type Environment, homeOf, scratchFolder, sessionFolder } from "../../../core/host/paths.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import type { Store } from "../../../core/host/store/index.ts";
import { identityOf, rootOf, type Session } from "../../../core/session.ts";
import type { Settings } from "../../../core/settings/index.ts";
import { storedSettingsSchema } from "../../../core/settings/stored.ts";
import type { SessionContext } from "../tool.ts";
import { buildToolbox, type Stock, type Toolbox } from "./toolbox.ts";

interface ToolboxParts extends Omit<Stock, "shapes"> {
  store: Store;
  env: Environment;
  log: Logger;
}

function rulesOf({ rules, projectRules }: Session): string[] {
  return [...rules, ...projectRules];
}

/** Keeps each active session's toolbox for as long as its settings and environment cannot have changed. */
export class Toolboxes {
  readonly #parts: ToolboxParts;
  readonly #recent = new LRUCache<string, { version: string; toolbox: Promise<Toolbox> }>({ max: 256 });

  constructor(parts: ToolboxParts) {
    this.#parts = parts;
  }

  async of(session: Session): Promise<Toolbox> {
    const { settings, inbox, turn } = session.checkpoint;
    const version = [session.traceId, settings, inbox, turn.runId].join();
    let entry = this.#recent.get(session.id);
    if (entry?.version !== version) {
      entry = { version, toolbox: this.#build(session) };
      entry.toolbox.catch(() => this.#recent.delete(session.id));
      this.#recent.set(session.id, entry);
    }
    const toolbox = await entry.toolbox;
    const rules = rulesOf(session);
    if (rules.join("\n") !== toolbox.context.rules.join("\n")) toolbox.context.rules = rules;
    return toolbox;
  }

  /** Built afresh and not kept, for a listing. The session need not be stored. */
  inspect(session: Session, settings?: Settings): Promise<Toolbox> {
    return this.#build(session, settings);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#parts.sources.map(async (source) => source.close?.()));
  }

  async #build(session: Session, settings?: Settings): Promise<Toolbox> {
    const { store, sources } = this.#parts;
    return buildToolbox(await this.contextOf(session, settings), { sources, shapes: await store.shapes.all() });
  }

  async contextOf(session: Session, settings?: Settings): Promise<SessionContext> {
    const { store, env, log } = this.#parts;
    const home = homeOf(env);
    return {
      ...identityOf(session),
      sessionId: session.id,
      workspace: realPath(session.workspace),
      home,
      folder: sessionFolder(home, session.id),
      scratch: scratchFolder(realPath(home), rootOf(session)),
      settings: storedSettingsSchema.parse(settings ?? (await store.records.get(session.checkpoint.settings))),
      // A client on another machine saves no environment here, so its turns use the worker's.
      env: readEnvironment(home, rootOf(session)) ?? env,
      rules: rulesOf(session),
      log: log.child({ sessionId: session.id, runId: session.checkpoint.turn.runId, traceId: session.traceId }),
    };
  }
}
