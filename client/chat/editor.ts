import { Editor } from "@earendil-works/pi-tui";

/** Stands for a tab inside the editor. Unicode keeps this code point out of texts, for such uses. */
const TAB = "\ufdd0";
const PASTE_START = "\u001b[200~";
/** How tmux with extended keys sends a pasted tab. */
const ENCODED_TAB = "\u001b[105;5u";

const hideTabs = (text: string): string => text.replaceAll("\t", TAB);

/** The editor of pi-tui turns tabs into spaces, which would spoil a pasted Makefile or table. This one keeps them. */
export class PromptEditor extends Editor {
  onLine: (line: string) => void = () => {};
  override onSubmit = (line: string): void => this.onLine(line.replaceAll(TAB, "\t"));

  override handleInput(data: string): void {
    super.handleInput(data.startsWith(PASTE_START) ? hideTabs(data).replaceAll(ENCODED_TAB, TAB) : data);
  }

  override setText(text: string): void {
    super.setText(hideTabs(text));
  }

  override addToHistory(text: string): void {
    super.addToHistory(hideTabs(text));
  }

  override render(width: number): string[] {
    return super.render(width).map((row) => row.replaceAll(TAB, "→"));
  }
}
