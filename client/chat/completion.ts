import {
  type AutocompleteItem,
  type AutocompleteProvider,
  type AutocompleteSuggestions,
  fuzzyFilter,
} from "@earendil-works/pi-tui";
import { BUILT_IN_COMMANDS, type CommandInfo } from "../../core/slash.ts";
import type { SessionView } from "../../core/slash-reports.ts";
import { oneLine, printable } from "../../core/text.ts";

const MAX_ITEMS = 50;
/** A list is fetched again after this long. The old one is used until the new one arrives. */
const FRESH_MS = 10_000;

type Sources = Pick<SessionView, "commands" | "files" | "tools">;

/** Completes `/commands`, `@files`, and the names of tools: after `/tools`, or anywhere on Tab. */
export class Completion implements AutocompleteProvider {
  readonly #commands: Remembered<CommandInfo>;
  readonly #files: Remembered<string>;
  readonly #tools: Remembered<AutocompleteItem>;

  constructor(view: () => Sources) {
    this.#commands = new Remembered(() => view().commands());
    this.#files = new Remembered(async () => (await view().files("**")).filter(isMentionable));
    this.#tools = new Remembered(async () =>
      (await view().tools()).tools.map(({ name, description }) => itemOf(oneLine(name), description)),
    );
  }

  /** Asks the host for its commands ahead of need. */
  async prepare(): Promise<void> {
    await this.#commands.get();
  }

  async getSuggestions(
    lines: string[],
    line: number,
    column: number,
    { force }: { force?: boolean },
  ): Promise<AutocompleteSuggestions | null> {
    const before = lines[line]?.slice(0, column) ?? "";
    const prefix = /(?<!\S)(?:@"[^"]*|\S*)$/.exec(before)?.[0] ?? "";
    const items = await this.#itemsFor(prefix, line === 0 ? before.slice(0, column - prefix.length) : "\n", force);
    // Enter takes a suggestion, so a word that is whole gets none, and Enter sends it.
    const isWhole = !prefix.startsWith("/") && items.some((item) => item.value === prefix);
    return items.length > 0 && !isWhole ? { prefix, items: items.slice(0, MAX_ITEMS) } : null;
  }

  applyCompletion(
    lines: string[],
    cursorLine: number,
    column: number,
    { value }: AutocompleteItem,
    prefix: string,
  ): ReturnType<AutocompleteProvider["applyCompletion"]> {
    const line = lines[cursorLine] ?? "";
    const before = line.slice(0, column);
    // Keys can come faster than suggestions. One that was made for other text than this must not change it.
    const word = before.endsWith(prefix) ? prefix : (/\S*$/.exec(before)?.[0] ?? "");
    const start = before.slice(0, column - word.length);
    const applies = (word === prefix || value.startsWith(word)) && (!prefix.startsWith("/") || start === "");
    const done = applies ? `${start}${value} ` : before;
    return { lines: lines.with(cursorLine, done + line.slice(column)), cursorLine, cursorCol: done.length };
  }

  async #itemsFor(word: string, lead: string, force = false): Promise<AutocompleteItem[]> {
    if (word.startsWith("/") && lead === "") {
      // The built-in commands never wait for the host.
      const commands = this.#commands.peek() ?? BUILT_IN_COMMANDS;
      const items = commands.map(({ name, hint, description }: CommandInfo) =>
        itemOf(`/${oneLine(name)}`, hint ? `${hint} · ${description}` : description),
      );
      return items.filter((item) => item.value.toLowerCase().startsWith(word.toLowerCase()));
    }
    if (word.startsWith("@")) {
      const paths = fuzzyFilter(await this.#files.get(), word.replace(/^@"?/, ""), (path) => path);
      return paths
        .slice(0, MAX_ITEMS)
        .map((path) => ({ value: /\s/.test(path) ? `@"${path}"` : `@${path}`, label: path }));
    }
    const namesTool = /^\/tools\s/i.test(lead);
    if (!namesTool && !(force && word)) return [];
    const forms = namesTool ? [itemOf("ptc", "the code tool's description"), itemOf("--all", "with signatures")] : [];
    const typed = word.toLowerCase();
    return [...forms, ...(await this.#tools.get())].filter((item) => item.value.toLowerCase().includes(typed));
  }
}

function itemOf(value: string, description: string): AutocompleteItem {
  return { value, label: value, description: oneLine(description) };
}

function isMentionable(path: string): boolean {
  return printable(path) === path && !/[\n\t]/.test(path);
}

/** A list from the host. Completion is a convenience, so a host that cannot answer gives an empty one. */
class Remembered<Item> {
  readonly #load: () => Promise<Item[]>;
  #items: Item[] | undefined;
  #loading: Promise<unknown> | undefined;
  #loadedAt = 0;

  constructor(load: () => Promise<Item[]>) {
    this.#load = load;
  }

  peek(): Item[] | undefined {
    if (!this.#loading && Date.now() - this.#loadedAt > FRESH_MS) {
      this.#loading = this.#load()
        .then((items) => (this.#items = items))
        .catch(() => {})
        .finally((): void => {
          this.#loading = undefined;
          this.#loadedAt = Date.now();
        });
    }
    return this.#items;
  }

  async get(): Promise<Item[]> {
    if (!this.peek()) await this.#loading;
    return this.#items ?? [];
  }
}
