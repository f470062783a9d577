import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { policyContextOf } from "../../../activities/engine/policy-context.ts";
import { decide, pathDenial } from "../../../core/policy/index.ts";
import { tempFolder } from "../../support/basics.ts";
import { sessionContext } from "../../support/tool-context.ts";
import { contextOf, shell } from "./support.ts";

test.each([
  ".env",
  "app/.ENV",
  ".env.local",
  "prod.env",
  "tls/site.KEY",
  "id_rsa",
  ".aws/config",
  ".ſsh/x",
  ".git/config",
])("%s is a secret", (path) => expect(pathDenial(`/w/${path}`, "read", contextOf())).toContain("secrets"));

test.each([
  ".env.example",
  ".env.local.sample",
  "id_rsa.pub",
  "env.ts",
  ".env/bin/python",
  ".gitignore",
  ".github/a",
  ".npmrc",
])("%s is an ordinary file", (path) => expect(pathDenial(`/w/${path}`, "write", contextOf())).toBeUndefined());

test.each([".git", ".git/hooks/pre-commit", "lib/.GIT/hooks/x", ".perdure/skills/a/SKILL.md", "tools/a.yaml", "tools"])(
  "%s can be read but not changed",
  (path) => {
    const context = contextOf({}, { codeFiles: ["/w/tools/a.yaml"] });
    expect(pathDenial(`/w/${path}`, "read", context)).toBeUndefined();
    expect(pathDenial(`/w/${path}`, "write", context)).toContain(path);
  },
);

test.each(["/w2/a", "/w/../etc/hosts", "/"])("%s is outside the workspace", (path) => {
  expect(pathDenial(path, "read", contextOf())).toContain("outside the workspace");
});

test("allowed paths widen the workspace, but not to secrets or denied names", () => {
  const context = contextOf({ allowed_paths: ["~", "../data"], denied_paths: ["*.sqlite"] });
  const refused = (path: string) => pathDenial(path, "read", context) !== undefined;
  expect(["/u/notes.md", "/data/a/b"].filter(refused)).toEqual([]);
  expect(["/u/.ssh/config", "/u/.npmrc", "/u/.perdure/store.db", "/data/a.sqlite", "/database"].every(refused)).toBe(
    true,
  );
});

test.each([
  ["private", "a/private/b", true],
  ["private/", "a/Private/b", true],
  ["./private", "a/private/b", false],
  ["*.log", "a/b.LOG", true],
  ["a/*.log", "a/b/c.log", false],
  ["a/**/*.log", "a/b/c/d.log", true],
  ["/w/café", "cafe\u0301/menu", true],
  ["my files/x", "my files/x", true],
])("denied path %s and %s: %s", (pattern, path, denied) => {
  expect(pathDenial(`/w/${path}`, "read", contextOf({ denied_paths: [pattern] })) !== undefined).toBe(denied);
});

test("a denied path cannot be reached by moving the folder above it", () => {
  const context = contextOf({ denied_paths: ["a/private"] });
  expect(pathDenial("/w/a", "write", context)).toContain("denied_paths");
  expect([pathDenial("/w/a", "read", context), pathDenial("/w/a/b", "write", context)]).toEqual([undefined, undefined]);
});

test.each<[string, string, string, "read" | "write", boolean]>([
  ["/w", "/h", "/w/.Perdure/config.json", "read", true],
  ["/w", "/w/var/data", "/w/var/DATA/store.db", "read", true],
  ["/w", "/w/var/data", "/w/var", "write", true],
  ["/w", "/w/var/data", "/w/var/other", "write", false],
  ["/u/.perdure/work", "/u/.perdure", "/u/.perdure/work/a", "write", false],
  ["/h", "/h", "/h/config.json", "read", true],
  ["/h/sessions", "/h", "/h/sessions/a/env", "read", true],
])("workspace %s, home %s: %s (%s) is Perdure's own: %s", (workspace, home, path, access, own) => {
  expect(pathDenial(path, access, contextOf({}, { workspace, home }))?.includes("Perdure's own") ?? false).toBe(own);
});

test("a session's patterns hold through symbolic links, but a link in the workspace grants nothing", () => {
  const [workspace, links, data, other] = [tempFolder({ "real/a": "" }), tempFolder(), tempFolder(), tempFolder()];
  symlinkSync(data, join(links, "data"));
  symlinkSync(other, join(workspace, "out"));
  symlinkSync("real", join(workspace, "alias"));
  const policy = { allowed_paths: [join(links, "data"), "./out"], denied_paths: ["./alias"] };
  const context = policyContextOf(sessionContext({ workspace, settings: { policy } }));
  expect(pathDenial(join(data, "a"), "read", context)).toBeUndefined();
  expect(pathDenial(join(other, "a"), "read", context)).toContain("outside");
  expect(pathDenial(join(workspace, "real/a"), "read", context)).toContain("denied_paths");
});

test("a session's context is reused until it gains a rule", () => {
  const session = sessionContext();
  expect(policyContextOf(session)).toBe(policyContextOf(session));
  session.rules = ["shell(ls *)"];
  expect(decide(shell("ls"), policyContextOf(session)).verdict).toBe("allow");
});
