import { type EditorTheme, isKeyRelease, type KeyId, matchesKey, ProcessTerminal, TUI } from "@earendil-works/pi-tui";
import { type Dialogue, viewOf } from "../slash/index.ts";
import type { Shown } from "../terminal/review.ts";
import { Block } from "./block.ts";
import { Chat } from "./chat.ts";
import { Completion } from "./completion.ts";
import { PromptEditor } from "./editor.ts";
import { History } from "./history.ts";
import { confirmationRows, requestRows } from "./requests.ts";
import { activityRows, bannerRows, SPINNER_MS, statusRows } from "./status.ts";
import { cyan, dim, fit, yellow } from "./style.ts";
import type { Outlook } from "../index.ts";

const EDITOR_THEME: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim },
};
/** The editor cannot wrap wide characters into less. */
const MIN_WIDTH = 8;

/** The chat on a terminal: keys go in, and rows come out. */
export class Screen {
  readonly #tui = new TUI(new ProcessTerminal());
  readonly #editor = new PromptEditor(this.#tui, EDITOR_THEME, { paddingX: 2, autocompleteMaxVisible: 8 });
  readonly #chat: Chat;
  readonly #completion: Completion;
  readonly #history: History;
  #request: { key: string; block: Block; shown?: Shown } = { key: "", block: new Block(() => []) };
  /** The request that was on the screen when the line in the editor was begun. */
  #seen: Shown | undefined;
  #expanded = false;
  #hasBanner = true;
  /** Ctrl-C was the last key, so another leaves. */
  #mayLeave = false;
  #hasLeft = false;
  #leave = (): void => {};

  constructor(dialogue: Dialogue, outlook: Outlook, sessionIds: string[]) {
    this.#chat = new Chat(dialogue, outlook, {
      changed: (): void => {
        this.#history.save(dialogue.sessionId);
        this.#tui.requestRender();
      },
      returned: (line) => this.#editor.getText() || this.#editor.setText(line),
      exit: () => this.#leave(),
    });
    this.#completion = new Completion(() => viewOf(dialogue));
    this.#history = new History(dialogue.perdure.home);
    for (const line of this.#history.load(sessionIds)) this.#editor.addToHistory(line);
    this.#editor.setAutocompleteProvider(this.#completion);
    this.#editor.onLine = (line): void => {
      if (!this.#chat.submit(line, this.#seen)) return;
      this.#editor.addToHistory(line);
      this.#history.add(line);
    };
    this.#tui.addChild({ render: (width) => this.#rows(width), invalidate: () => {} });
    this.#tui.setFocus(this.#editor);
    this.#tui.addInputListener((data) => (this.#handleKey(data) ? { consume: true } : undefined));
  }

  /** Holds the terminal until the person leaves, and gives it back as it was however that happens. */
  async run(): Promise<void> {
    const left = new Promise<void>((resolve) => (this.#leave = resolve));
    const release = (): void => this.#tui.stop();
    const spinner = setInterval(() => this.#chat.activity && this.#tui.requestRender(), SPINNER_MS);
    process.on("exit", release).on("SIGTERM", this.#leave).on("SIGINT", this.#leave);
    this.#tui.start();
    this.#chat.open();
    void this.#chat.warmUp().then(() => (this.#hasLeft ? undefined : this.#completion.prepare()));
    await left;

    clearInterval(spinner);
    this.#hasLeft = true;
    this.#tui.requestRender();
    // This also leaves time for the last frame, which has no editor.
    await this.#tui.terminal.drainInput(500, 60);
    process.off("exit", release).off("SIGTERM", this.#leave).off("SIGINT", this.#leave);
    release();
    await this.#chat.close();
  }

  #rows(width: number): string[] {
    const chat = this.#chat;
    const view = { width, expanded: this.#expanded };
    const past = (this.#hasBanner ? bannerRows(chat, width).map((row) => fit(row, width)) : []).concat(
      chat.transcript.rows(view),
    );
    if (this.#hasLeft) return past;
    const [top = "", first = "", ...rest] = this.#editor.render(Math.max(width, MIN_WIDTH));
    const controls = [
      ...activityRows(chat, Date.now()),
      top,
      first.replace(/^ /, cyan("❯")),
      ...rest,
      ...(this.#mayLeave ? [yellow("Press Ctrl-C again to leave.")] : statusRows(chat, width)),
    ];
    return past.concat(
      this.#requestBlock().rows(view),
      controls.map((row) => fit(row, width)),
    );
  }

  #requestBlock(): Block {
    const { confirmation, asking } = this.#chat;
    const { pending, plan, batch, reading, isCallByCall } = asking ?? {};
    const key = confirmation
      ? confirmation.question + confirmation.details
      : [pending?.[0].id, pending?.length, plan?.id, batch?.length, reading?.index, isCallByCall].join();
    if (key === this.#request.key) return this.#request.block;
    const block = new Block((view) =>
      confirmation ? confirmationRows(confirmation.question, confirmation.details, view) : requestRows(asking, view),
    );
    this.#request = { key, block, shown: confirmation ? undefined : asking };
    return block;
  }

  /** False for a key that is the editor's. */
  #handleKey(data: string): boolean {
    if (isKeyRelease(data)) return false;
    const is = (key: KeyId): boolean => matchesKey(data, key);
    const isEmpty = this.#editor.getText() === "";
    if (isEmpty) this.#seen = this.#request.shown;
    const mayLeave = this.#mayLeave;
    this.#mayLeave = is("ctrl+c") && isEmpty;
    if (is("escape") && !this.#editor.isShowingAutocomplete()) this.#chat.cancel();
    else if (is("ctrl+c") && !isEmpty) this.#editor.setText("");
    else if ((is("ctrl+c") && mayLeave) || (is("ctrl+d") && isEmpty)) this.#leave();
    else if (is("ctrl+c")) this.#chat.cancel();
    else if (is("ctrl+x")) this.#chat.decline();
    else if (is("ctrl+o")) this.#expanded = !this.#expanded;
    else if (is("ctrl+l")) this.#clear();
    else if (is("ctrl+z")) this.#suspend();
    else return false;
    this.#tui.requestRender();
    return true;
  }

  #clear(): void {
    this.#hasBanner = false;
    this.#chat.transcript.clear();
    this.#tui.requestRender(true);
  }

  #suspend(): void {
    this.#tui.stop();
    // The process stops within this call, and comes out of it when the shell resumes it.
    process.kill(0, "SIGTSTP");
    this.#tui.start();
    this.#tui.requestRender(true);
  }
}
