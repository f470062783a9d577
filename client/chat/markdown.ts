import { Markdown, type MarkdownTheme, setCapabilities } from "@earendil-works/pi-tui";
import { isTangled, sectionsOf } from "../../core/markdown.ts";
import { Block } from "./block.ts";
import { highlight } from "./highlight.ts";
import { blue, bold, clean, cyan, dim, hang, italic, plain, struck, underline, type View } from "./style.ts";

// A link shows its address, so that a model's text cannot hide where it leads.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });

const THEME: MarkdownTheme = {
  heading: bold,
  link: blue,
  linkUrl: dim,
  code: (text) => (cyan(text) === text ? `\`${text}\`` : cyan(text)),
  codeBlock: plain,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic,
  strikethrough: struck,
  underline,
  highlightCode: highlight,
};

/** Markdown that grows. It is laid out in sections, so that a frame costs only as much as the last one. */
export class GrowingMarkdown {
  #sections = new Map<string, Block>();

  rows(text: string, view: View): string[] {
    const sections = sectionsOf(text.trim());
    const known = this.#sections;
    this.#sections = new Map(
      sections.map((section) => [section, known.get(section) ?? new Block(({ width }) => layOut(section, width))]),
    );
    return sections.flatMap((section, index) => [...(index ? [""] : []), ...this.#sections.get(section)!.rows(view)]);
  }
}

function layOut(section: string, width: number): string[] {
  const text = clean(section);
  if (isTangled(text)) return hang(text.split("\n"), width, "");
  return new Markdown(text, 0, 0, THEME).render(width).map((row) => row.trimEnd());
}
