import { LRUCache } from "lru-cache";
import { MissingKey } from "../../../core/host/encryption/keyring.ts";
import { environmentOnWorker } from "../../../core/host/environment/saved.ts";
import { openVariables, secretValues, withOwnVariables } from "../../../core/host/environment/sealed.ts";
import { hideInLogs, type Logger } from "../../../core/host/logger.ts";
import { type Environment, homeOf, scratchFolder, sessionFolder } from "../../../core/host/paths.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import type { Store } from "../../../core/host/store/index.ts";
import type { UnstoredSession } from "../../../core/host-request.ts";
import { identityOf, rootOf, type Session } from "../../../core/session.ts";
import { storedSettingsSchema } from "../../../core/settings/stored.ts";
import type { SessionContext } from "../tool.ts";
import { Fitness, type ToolsElsewhere } from "./fitness.ts";
import { buildToolbox, type Stock, type Toolbox } from "./toolbox.ts";

interface ToolboxParts extends Omit<Stock, "shapes"> {
  store: Store;
  env: Environment;
  log: Logger;
  toolsElsewhere?: ToolsElsewhere;
}

function rulesOf({ rules, projectRules }: Session): string[] {
  return [...rules, ...projectRules];
}

/** Keeps each active session's toolbox for as long as its settings and environment cannot have changed. */
export class Toolboxes {
  readonly #parts: ToolboxParts;
  readonly #recent = new LRUCache<string, { version: string; toolbox: Promise<Toolbox> }>({ max: 256 });
  readonly #reported = new LRUCache<string, true>({ max: 10_000 });

  constructor(parts: ToolboxParts) {
    this.#parts = parts;
  }

  async of(session: Session): Promise<Toolbox> {
    const { settings, inbox, turn } = session.checkpoint;
    const version = [session.traceId, session.secretsVersion, settings, inbox, turn.runId].join();
    let entry = this.#recent.get(session.id);
    if (entry?.version !== version) {
      entry = { version, toolbox: this.#build(session) };
      entry.toolbox.catch(() => this.#recent.delete(session.id));
      this.#recent.set(session.id, entry);
    }
    const toolbox = await entry.toolbox.catch(async (error: unknown): Promise<never> => {
      if (error instanceof MissingKey) await this.#reportMissingKey(session, error);
      throw error;
    });
    const rules = rulesOf(session);
    if (rules.join("\n") !== toolbox.context.rules.join("\n")) toolbox.context.rules = rules;
    return toolbox;
  }

  /** Built afresh and not kept, for a listing. The session need not be stored. */
  inspect(session: Session, unstored?: UnstoredSession): Promise<Toolbox> {
    return this.#build(session, unstored);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#parts.sources.map(async (source) => source.close?.()));
  }

  /** The step is tried again, here or by a worker that has the key. The log says why it waits, once for each input. */
  async #reportMissingKey(session: Session, { message }: MissingKey): Promise<void> {
    const occasion = [session.traceId, session.lastInput].join();
    if (this.#reported.has(occasion)) return;
    this.#reported.set(occasion, true);
    const text = `The session waits for a worker that can open its secrets. ${message}`;
    await this.#parts.store.events.warn(rootOf(session), text);
  }

  async #build(session: Session, unstored?: UnstoredSession): Promise<Toolbox> {
    const { store, sources } = this.#parts;
    const context = await this.contextOf(session, unstored);
    const toolbox = await buildToolbox(context, { sources, shapes: await store.shapes.all() });
    toolbox.fitness = new Fitness(this.#parts, session, toolbox);
    return toolbox;
  }

  async contextOf(session: Session, unstored?: UnstoredSession): Promise<SessionContext> {
    const { store, env, log } = this.#parts;
    const home = homeOf(env);
    const own = openVariables(env, session.id, unstored ? unstored.secrets : await store.secrets.of(rootOf(session)));
    const hidden = secretValues(own);
    hideInLogs(hidden);
    return {
      ...identityOf(session),
      sessionId: session.id,
      rootId: rootOf(session),
      workspace: realPath(session.workspace),
      home,
      folder: sessionFolder(home, session.id),
      scratch: scratchFolder(realPath(home), rootOf(session)),
      settings: storedSettingsSchema.parse(
        unstored?.settings ?? (await store.records.get(session.checkpoint.settings)),
      ),
      env: withOwnVariables(environmentOnWorker(env, rootOf(session)), own),
      secretValues: hidden,
      rules: rulesOf(session),
      log: log.child({ sessionId: session.id, runId: session.checkpoint.turn.runId, traceId: session.traceId }),
    };
  }
}
