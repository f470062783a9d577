import type { SettingsInput } from "../../core/settings/index.ts";
import type {
  HostOptions,
  Outlook,
  OutlookOptions,
  Perdure,
  Prompt,
  SettingsOptions,
  Turn,
  TurnOptions,
} from "../index.ts";

/** A front end's current conversation: its session, or the settings for one not yet begun. Slash commands change it. */
export class Dialogue {
  readonly perdure: Perdure;
  #sessionId: string | undefined;
  #newId: string | undefined;
  readonly #yes: boolean | undefined;
  /** What a fresh conversation starts with. */
  #initial: SettingsOptions;
  /** Settings to send with the next turn. The session remembers those that it has been sent. */
  #unsent: SettingsOptions;

  /** With `sessionId` it continues that session; `id` names the one that its first prompt starts. */
  constructor(perdure: Perdure, { id, sessionId, yes, signal: _, output: _output, ...options }: TurnOptions = {}) {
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

  /** Begins a turn of any kind, with the unsent settings. Wait for one to begin before beginning the next. */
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

  /** Makes the next prompt start a new session, in the same workspace and with the same model. */
  async clear(): Promise<void> {
    const { workspace, provider, model } = await this.outlook();
    const choice = provider === "offline" ? {} : { provider, model };
    this.#initial = this.#unsent = withSettings({ ...this.#initial, workspace }, choice);
    this.#sessionId = undefined;
  }

  /** Takes effect with the next turn. A choice that cannot work is refused now. */
  async chooseModel(switchTo: OutlookOptions["switchTo"]): Promise<void> {
    const { provider, model } = await this.outlook({ switchTo });
    this.#initial = withSettings(this.#initial, { provider, model });
    this.#unsent = withSettings(this.#unsent, { provider, model });
  }

  /** Checks the settings as the next turn would. With `confirmTrust`, it asks about an untrusted folder now. */
  async outlook(options: Pick<OutlookOptions, "id" | "switchTo" | "confirmTrust"> = {}): Promise<Outlook> {
    const outlook = await this.perdure.outlook({ ...this.host, ...options });
    if (!outlook.modelError) return outlook;
    if (this.#sessionId === undefined || options.switchTo) throw outlook.modelError;
    // A session whose model cannot be reached from here can still be read, and given another.
    return { ...outlook, warnings: [outlook.modelError.message] };
  }

  /** Names the session's host, or the one that it would have. */
  get host(): HostOptions {
    return { ...this.#unsent, confirmTrust: undefined, sessionId: this.#sessionId };
  }
}

function withSettings(options: SettingsOptions, settings: SettingsInput): SettingsOptions {
  return { ...options, settings: JSON.parse(JSON.stringify({ ...options.settings, ...settings })) as SettingsInput };
}
