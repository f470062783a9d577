import type { Store } from "../../../core/host/store/index.ts";
import { claimFiles, type FileUse } from "../../../core/host/takeover/local-files.ts";
import type { SessionOrigin } from "../../../core/session.ts";
import type { Subject } from "../../../core/tools.ts";
import { NeedsAnotherWorker } from "../needs-another-worker.ts";
import type { SessionContext } from "../tool.ts";

/** The names of the tools that this worker lacks and another on its queue has, as in a rolling deploy. */
export type ToolsElsewhere = () => Promise<string[]>;

/** Whether this worker is the one to do what a session asks next. If not, its methods throw `NeedsAnotherWorker`. */
export class Fitness {
  readonly #site: { store: Store; home: string; session: SessionOrigin };
  readonly #workspace: string;
  readonly #tools: ReadonlyMap<string, unknown>;
  readonly #toolsElsewhere: ToolsElsewhere | undefined;
  readonly #claimed: FileUse = { workspace: false, home: false };

  constructor(
    { store, toolsElsewhere }: { store: Store; toolsElsewhere?: ToolsElsewhere },
    session: SessionOrigin,
    { context, tools }: { context: SessionContext; tools: ReadonlyMap<string, unknown> },
  ) {
    this.#site = { store, home: context.home, session };
    this.#workspace = context.workspace;
    this.#tools = tools;
    this.#toolsElsewhere = toolsElsewhere;
  }

  /** A tool that no worker has is not waited for. */
  async requireTools(isWanted: (name: string) => boolean): Promise<void> {
    const name = (await this.#toolsElsewhere?.())?.find((each) => !this.#tools.has(each) && isWanted(each));
    if (name !== undefined) throw NeedsAnotherWorker.forTool(name);
  }

  /** For a call with these subjects. From then on, the session needs this disk. */
  async requireFiles(subjects: Subject[], usesFolder = false): Promise<void> {
    const use: FileUse = { workspace: false, home: usesFolder };
    for (const subject of subjects) {
      if (subject.kind === "command") use.workspace = use.home = true;
      if (subject.kind === "path")
        use[`${subject.path}/`.startsWith(`${this.#workspace}/`) ? "workspace" : "home"] = true;
    }
    const claimed = this.#claimed;
    if ((claimed.workspace || !use.workspace) && (claimed.home || !use.home)) return;
    const missing = await claimFiles(this.#site, use);
    if (missing) throw NeedsAnotherWorker.forFiles(missing);
    claimed.workspace ||= use.workspace;
    claimed.home ||= use.home;
  }
}
