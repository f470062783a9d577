import hljs from "highlight.js/lib/core";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import typescript from "highlight.js/lib/languages/typescript";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { clip, plural, printable } from "../../../core/text.ts";

const LANGUAGES = { json, python, typescript };
for (const [name, grammar] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, grammar);

const MAX_SHOWN = 200_000;
/** Ends at a line's end if it can. A character can take two of `MAX_SHOWN`'s units. */
const PAGE = new RegExp(`[^]{1,${MAX_SHOWN / 2 - 1}}(?:\\n|$)|[^]{${MAX_SHOWN / 2}}`, "gu");
const MAX_HIGHLIGHTED = 20_000;
const ESCAPES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" };

/** The highlighter's markup is read back into text nodes, and never given to the browser. */
function highlightedLines(text: string, language: string): VNode[][] {
  const markup = hljs.highlight(text, { language, ignoreIllegals: true }).value;
  const lines: VNode[][] = [[]];
  const scopes: string[] = [];
  for (const [piece, scope] of markup.matchAll(/<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (scope !== undefined) scopes.push(scope);
    else if (piece === "</span>") scopes.pop();
    else if (piece === "\n") lines.push([]);
    else {
      const plain = piece.replace(/&(amp|lt|gt|quot|#x27);/g, (_, name: string) => ESCAPES[name]!);
      lines.at(-1)!.push(<span class={scopes.at(-1)}>{plain}</span>);
    }
  }
  return lines;
}

/** Anyone's text, as text. Control characters, and those that reorder a line, show as symbols. */
export function Code({ text, language = "" }: { text: string; language?: string }): VNode {
  return useMemo(() => {
    const shown = printable(clip(text, MAX_SHOWN)).trimEnd();
    if (!Object.hasOwn(LANGUAGES, language) || shown.length > MAX_HIGHLIGHTED) return <pre class="code">{shown}</pre>;
    return (
      <pre class={language === "json" ? "code" : "code numbered"}>
        {highlightedLines(shown, language).map((line) => (
          <span class="line">{line}</span>
        ))}
      </pre>
    );
  }, [text, language]);
}

/** A text of any length with nothing left out. A long one is shown a page at a time. */
export function Paged({ text }: { text: string }): VNode {
  const [count, setCount] = useState(1);
  const pages = useMemo(() => text.match(PAGE) ?? [""], [text]);
  return (
    <>
      {pages.slice(0, count).map((page) => (
        <Code text={page} />
      ))}
      {count < pages.length && (
        <button type="button" onClick={() => setCount(count + 1)}>
          Show more ({plural(pages.length - count, "page")} left)
        </button>
      )}
    </>
  );
}

/** A text that is a JSON object or list is indented and highlighted, unless that would change one of its values. */
export function Data({ text }: { text: string }): VNode {
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value === "object" && JSON.stringify(value) === text)
      return <Code text={text.length > 60 ? JSON.stringify(value, null, 2) : text} language="json" />;
  } catch {
    // A preview is often cut short, or no JSON at all.
  }
  return <Code text={text} />;
}
