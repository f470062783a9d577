import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe } from "@jest/globals";
import { finalizers, skipped, tempFolder, until } from "./basics.ts";

type Env = Record<string, string | undefined>;

/** `describe` for tests that need tmux. `body` runs only if it is installed. */
export function describeWithTmux(title: string, body: () => void) {
  if (spawnSync("tmux", ["-V"]).status === 0) return describe(title, body);
  skipped(title, "tmux is not installed");
}

/** Runs a program in a tmux server of its own. The window outlives it, and then shows its exit code. */
export function openWindow(command: string[], options: { env: Env; cwd: string; columns?: number; rows?: number }) {
  const { cwd, columns = 100, rows = 40 } = options;
  const socket = join(tempFolder(), "tmux");
  const env = { ...options.env, TMUX: undefined };
  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], { encoding: "utf8", env, cwd });
  const wrapped = ["sh", "-c", '"$@"; echo "exit code $?"; read line', "sh", ...command];
  tmux("new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, ...wrapped);
  const close = () => void spawnSync("tmux", ["-S", socket, "kill-server"]);
  finalizers.unshift(close);

  const window = {
    tmux,
    close,
    /** With `-e` it has the colours, and with `-S -` the scrollback. */
    text: (...flags: string[]) => tmux("capture-pane", "-p", ...flags),
    press: (...keys: string[]) => void tmux("send-keys", ...keys),
    type: (text: string) => void tmux("send-keys", "-l", "--", text),
    enter(text: string) {
      window.type(text);
      window.press("Enter");
    },
    /** Waits for the window to show something, and gives all that it shows. */
    shows: (wanted: string | RegExp) => waitFor(`${wanted}`, (text) => matches(text, wanted)),
    hides: (unwanted: string | RegExp) => waitFor(`no ${unwanted}`, (text) => !matches(text, unwanted)),
  };

  async function waitFor(what: string, test: (text: string) => boolean) {
    let text = "";
    // A large frame reaches tmux in pieces, and only a second look shows that it was whole.
    const isShown = () => test((text = window.text())) && text === window.text();
    await until(isShown, what, 40_000).catch((error) => {
      throw new Error(`${error.message} in:\n${text}`);
    });
    return text;
  }
  return window;
}

function matches(text: string, pattern: string | RegExp) {
  return typeof pattern === "string" ? text.includes(pattern) : pattern.test(text);
}
