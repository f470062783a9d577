import { messageOf } from "../../core/errors.ts";
import { chooseModel } from "../../core/host/models/choice.ts";
import type { Settings, SettingsInput } from "../../core/settings/index.ts";
import type { Json } from "../../core/json.ts";
import type { Perdure } from "../client.ts";
import { callHost } from "../sessions/host.ts";
import type { Prompt } from "../media/index.ts";
import { findSession } from "../sessions/lookup.ts";
import type { TurnOptions } from "../sessions/submit.ts";
import type { Turn } from "../sessions/turn.ts";
import { placeOf, type SettingsOptions, settleSettings, storedSettings } from "../sessions/turn-settings.ts";

/** What the next turn would run with. */
export interface Outlook extends Pick<Settings, "provider" | "model" | "language"> {
  workspace: string;
  warnings: string[];
}

/** Where a person stands in a front end: on a session, or before the first prompt of one. Slash commands move it. */
export class Dialogue {
  readonly perdure: Perdure;
  #sessionId: string | undefined;
  #newId: string | undefined;
  readonly #yes: boolean | undefined;
  /** What a fresh conversation starts with. */
  #initial: SettingsOptions;
  /** What the current session has yet to be told. It remembers the rest. */
  #unsent: SettingsOptions;

  /** With `sessionId` it stands on that session; `id` names the one that its first prompt starts. */
  constructor(perdure: Perdure, { id, sessionId, yes, signal: _, ...options }: TurnOptions = {}) {
    this.perdure = perdure;
    this.#sessionId = sessionId;
    this.#newId = id;
    this.#yes = yes;
    this.#initial = this.#unsent = options;
  }

  get sessionId(): string | undefined {
    return this.#sessionId;
  }

  /** Starts the session, adds a turn to it, or steers the turn that runs. */
  send(prompt: Prompt, options: TurnOptions = {}): Promise<Turn> {
    return this.begin((own) => this.perdure.start(prompt, { ...own, ...options }));
  }

  /** Begins a turn of any kind with the settings that are due. Wait for one to begin before beginning the next. */
  async begin(start: (options: TurnOptions) => Promise<Turn>): Promise<Turn> {
    const turn = await start({ ...this.#unsent, id: this.#newId, sessionId: this.#sessionId, yes: this.#yes });
    this.#sessionId = turn.sessionId;
    this.#newId = undefined;
    this.#unsent = {};
    return turn;
  }

  moveTo(sessionId: string): void {
    this.#sessionId = sessionId;
  }

  /** Stands before a fresh conversation, in the same workspace and with the same model. */
  async clear(): Promise<void> {
    const { workspace, provider, model } = await this.outlook();
    const choice = provider === "offline" ? {} : { provider, model };
    this.#initial = this.#unsent = withSettings({ ...this.#initial, workspace }, choice);
    this.#sessionId = undefined;
  }

  /** Takes effect with the next turn. A choice that cannot work is refused now. */
  async chooseModel(wish: Pick<SettingsInput, "provider" | "model">): Promise<void> {
    const { provider, model } = await this.outlook(wish);
    this.#initial = withSettings(this.#initial, { provider, model });
    this.#unsent = withSettings(this.#unsent, { provider, model });
  }

  /** Checks the settings as the next turn would. With `confirmTrust`, it asks about an untrusted folder now. */
  async outlook(wish: SettingsInput = {}, confirmTrust?: SettingsOptions["confirmTrust"]): Promise<Outlook> {
    const { backend } = this.perdure;
    const session = this.#sessionId === undefined ? undefined : await findSession(backend.store, this.#sessionId);
    const place = placeOf(backend, this.#unsent.workspace, session);
    const base = session && (await storedSettings(backend.store, session));
    const due = await settleSettings({ ...this.#unsent, ...place, base, confirmTrust, usesModel: false });
    const known = { workspace: place.workspace, language: due.settings.language, warnings: due.warnings };
    try {
      const { settings, env } = await settleSettings({ ...place, base: due.settings, settings: wish, usesModel: true });
      const { provider, model } = place.remote ? settings : chooseModel(settings, env);
      return { ...known, provider, model };
    } catch (error) {
      if (!session || Object.keys(wish).length > 0) throw error;
      // A session whose model cannot be reached from here can still be read, and given another.
      return { ...known, provider: due.settings.provider, model: due.settings.model, warnings: [messageOf(error)] };
    }
  }

  /** Runs a command on the session's host, or on the one that it would have. */
  callHost<Result>(command: string, args?: Json): Promise<Result> {
    const target = { ...this.#unsent, confirmTrust: undefined, sessionId: this.#sessionId };
    return callHost<Result>(this.perdure.backend, target, command, args);
  }
}

function withSettings(options: SettingsOptions, settings: SettingsInput): SettingsOptions {
  return { ...options, settings: JSON.parse(JSON.stringify({ ...options.settings, ...settings })) as SettingsInput };
}
