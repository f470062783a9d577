import hljs from "highlight.js/lib/common";
import { blue, clean, cyan, dim, green, magenta, type Paint, plain, red, yellow } from "./style.ts";

hljs.registerAliases("cpython", { languageName: "python" });

/** A text that streams is highlighted again at every frame, so a longer one is left plain. */
const MAX_LENGTH = 30_000;

const COLOURS: Record<string, Paint> = {
  keyword: magenta,
  built_in: cyan,
  type: cyan,
  title: blue,
  name: blue,
  string: green,
  regexp: green,
  addition: green,
  deletion: red,
  number: yellow,
  literal: yellow,
  comment: dim,
  meta: dim,
  subst: plain,
};
const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

/** Source, which may be unfinished, as lines that each carry their own colours. */
export function highlight(source: string, language = ""): string[] {
  const text = clean(source);
  if (text.length > MAX_LENGTH || !hljs.getLanguage(language)) return text.split("\n");
  const html = hljs.highlight(text, { language, ignoreIllegals: true }).value;
  const colours = [plain];
  const painted = html.replace(/<span class="(?:hljs-)?(\w+)[^>]*>|<\/span>|[^<\n]+/g, (piece, scope?: string) => {
    const current = colours.at(-1) ?? plain;
    if (!piece.startsWith("<")) return current(piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity));
    if (scope) colours.push(COLOURS[scope] ?? current);
    else colours.pop();
    return "";
  });
  return painted.split("\n");
}
