import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { marked, type Token } from "marked";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";

const pages = readdirSync(join(PACKAGE_ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => join("docs", name));

function tokensOf(page: string) {
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(readFileSync(join(PACKAGE_ROOT, page), "utf8")), (token) => void tokens.push(token));
  return tokens;
}

/** As GitHub derives them from headings. */
function anchorsOf(page: string) {
  const headings = tokensOf(page).flatMap((token) => (token.type === "heading" ? [token.text.toLowerCase()] : []));
  return headings.map((text) => text.replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-"));
}

function linksOf(page: string) {
  return tokensOf(page)
    .flatMap((token) => (token.type === "link" || token.type === "image" ? [token.href as string] : []))
    .filter((href) => !URL.canParse(href))
    .map((href) => {
      const [path, anchor] = href.split("#").map(decodeURIComponent);
      return { href, target: path ? join(dirname(page), path) : page, anchor };
    });
}

test.each(["README.md", ...pages])("every relative link in %s leads somewhere", (page) => {
  const broken = linksOf(page).filter(
    ({ target, anchor }) => !existsSync(join(PACKAGE_ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken.map(({ href }) => href)).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});
