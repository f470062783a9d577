import hljs from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import yaml from "highlight.js/lib/languages/yaml";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { printable } from "../../../../core/text.ts";

const LANGUAGES = { bash, json, python, sql, typescript, yaml };
for (const [name, grammar] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, grammar);
hljs.registerAliases(["javascript", "js", "jsx"], { languageName: "typescript" });
hljs.registerAliases("cpython", { languageName: "python" });
hljs.registerAliases("shell", { languageName: "bash" });

/** A long text is divided into pages, of which the browser lays out only those in view. */
const PAGE_LENGTH = 20_000;
/** Ends at a line's end if it can. */
const PAGE = new RegExp(`[^]{1,${PAGE_LENGTH}}(?:\\n|$)|[^]{1,${PAGE_LENGTH}}`, "gu");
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

/** Anyone's text, as text, with nothing left out. Control characters, and those that reorder a line, show as symbols. */
export function Code({
  text,
  language = "",
  numbered,
}: {
  text: string;
  language?: string;
  numbered?: boolean;
}): VNode {
  return useMemo(() => {
    const shown = printable(text).trimEnd();
    if (shown.length > MAX_HIGHLIGHTED || !hljs.getLanguage(language)) {
      const pages = shown.length > PAGE_LENGTH ? shown.match(PAGE)! : undefined;
      return <pre class="code">{pages?.map((page) => <span class="page">{page}</span>) ?? shown}</pre>;
    }
    return (
      <pre class={numbered ? "code numbered" : "code"}>
        {highlightedLines(shown, language).map((line) => (
          <span class="line">{line}</span>
        ))}
      </pre>
    );
  }, [text, language, numbered]);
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
