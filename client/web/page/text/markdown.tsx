// A model's Markdown, as elements made from its tokens. No HTML is ever parsed, and no image is loaded.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, createContext, h, type VNode } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { isTangled, sectionsOf } from "../../../../core/markdown.ts";
import { printable } from "../../../../core/text.ts";
import { CopyButton, Download } from "../parts.tsx";
import { Code } from "./code.tsx";

/** The session whose workspace a link to a file points into. */
export const FilesOf = createContext<{ sessionId: string; workspace: string } | undefined>(undefined);

/** The lexer resolves numbered references. Of the named ones, these are what models write. */
const ENTITIES = new Map(
  Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0", ndash: "–", mdash: "—" }).concat(
    Object.entries({ hellip: "…", larr: "←", rarr: "→", times: "×", le: "≤", ge: "≥", deg: "°", copy: "©", euro: "€" }),
  ),
);

function plain(text: string): string {
  return printable(text.replace(/&(\w+);/g, (whole, name: string) => ENTITIES.get(name) ?? whole));
}

/** While a text `grows`, it is laid out in sections, so that a frame costs only as much as the last one. */
export function Markdown({ text, grows }: { text: string; grows?: boolean }): VNode {
  const sections = useMemo(() => (grows || isTangled(text) ? sectionsOf(text) : [text]), [text, grows]);
  return (
    <div class="markdown">
      {sections.map((section) => (
        <Section text={section} />
      ))}
    </div>
  );
}

function Section({ text }: { text: string }): VNode {
  return useMemo(
    () => (isTangled(text) ? <p class="verbatim">{printable(text)}</p> : <>{draw(Lexer.lex(text))}</>),
    [text],
  );
}

function draw(tokens: Token[]): ComponentChildren[] {
  return (tokens as MarkedToken[]).map(drawToken);
}

function drawToken(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "text":
      return token.tokens ? draw(token.tokens) : plain(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "heading":
      // The page has the first two levels.
      return h(`h${Math.min(6, token.depth + 2)}`, null, draw(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, draw(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{printable(token.text)}</code>;
    case "code":
      return (
        <div class="snippet">
          <Code text={token.text} language={token.lang?.split(/\s/)[0]} />
          <CopyButton text={token.text} />
        </div>
      );
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case "list_item":
      return <li class={token.task ? "task" : undefined}>{draw(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" aria-label="Done" checked={token.checked} disabled />;
    case "table":
      return drawTable(token);
    case "link":
      return <Link href={token.autolink ? token.href : plain(token.href)}>{draw(token.tokens)}</Link>;
    case "image":
      return <Link href={plain(token.href)}>Image: {plain(token.text || token.href)}</Link>;
    case "html":
      // A table's cell has no other way to break a line.
      if (/^<br\s*\/?>$/i.test(token.text.trim())) return <br />;
      return token.block ? <p class="verbatim">{printable(token.text.trimEnd())}</p> : printable(token.text);
    case "space":
    case "def":
      return null;
  }
}

function drawTable({ header, rows }: Tokens.Table): VNode {
  const drawRow = (cells: Tokens.TableCell[]): VNode => (
    <tr>
      {cells.map((cell) => h(cell.header ? "th" : "td", { style: { textAlign: cell.align } }, draw(cell.tokens)))}
    </tr>
  );
  return (
    <div class="wide">
      <table>
        <thead>{drawRow(header)}</thead>
        <tbody>{rows.map(drawRow)}</tbody>
      </table>
    </div>
  );
}

/** A link to the web opens in a new tab, one to a file of the workspace downloads it, and any other is only text. */
export function Link({ href, children }: { href: string; children: ComponentChildren }): VNode {
  const files = useContext(FilesOf);
  if (/^(https?:\/\/|mailto:)/i.test(href)) {
    return (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    );
  }
  const path = files && pathIn(files.workspace, href);
  if (!path) return <>{children}</>;
  return (
    <Download sessionId={files.sessionId} path={path}>
      {children}
    </Download>
  );
}

function pathIn(workspace: string, href: string): string | undefined {
  try {
    const { protocol, host, pathname } = new URL(href, `file://${encodeURI(workspace)}/`);
    const path = decodeURIComponent(pathname);
    return protocol === "file:" && !host && path.startsWith(`${workspace}/`)
      ? path.slice(workspace.length + 1)
      : undefined;
  } catch {
    return undefined;
  }
}
