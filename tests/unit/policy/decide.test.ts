import { describe, expect, test } from "@jest/globals";
import { allowsPrivateAddress } from "../../../core/policy/hosts.ts";
import { decide, type Policy, type PolicyCall, tighten } from "../../../core/policy/index.ts";
import { contextOf, file, plain, policyOf, shell, web } from "./support.ts";

const verdict = (call: PolicyCall, policy: Partial<Policy> = {}, rules: string[] = []) =>
  decide(call, contextOf(policy, { rules })).verdict;

test.each([
  ["allow", file("read", "/w/a.txt")],
  ["allow", plain("calculator")],
  ["allow", shell("rm -rf build", true)],
  ["ask", file("write", "/w/a.txt")],
  ["ask", shell("ls")],
  ["ask", web("example.com")],
  ["ask", plain("mcp.github.create_issue", "network", "write")],
  ["deny", file("read", "/etc/hosts")],
])("by default, %s: %j", (expected, call) => expect(verdict(call)).toBe(expected));

test("deny beats ask, ask beats allow, and 'always' beats only ask", () => {
  const policy = { allow: ["shell"], ask: ["shell(git *)"], deny: ["shell(git push*)"] };
  expect(["ls", "git log", "git push"].map((command) => verdict(shell(command), policy))).toEqual([
    "allow",
    "ask",
    "deny",
  ]);
  expect(verdict(shell("git log"), policy, ["shell(git *)"])).toBe("allow");
  expect(verdict(shell("git push"), policy, ["shell", "shell(git push*)"])).toBe("deny");
});

test("read-only mode refuses writes and commands, whatever allows them", () => {
  const policy = { read_only: true, allow: ["*"] };
  for (const call of [file("write", "/w/a"), shell("ls"), shell("ls", true), plain("sql", "write")]) {
    expect(decide(call, contextOf(policy))).toEqual({ verdict: "deny", reason: expect.stringContaining("read-only") });
  }
  for (const call of [file("read", "/w/a"), web("example.com"), plain("store", "write")]) {
    expect(verdict(call, policy)).toBe("allow");
  }
});

test("rules reach calls with no effects, but the script's own state never asks", () => {
  expect(verdict(plain("calculator"), { ask: ["calculator"] })).toBe("ask");
  expect(verdict(plain("calculator"), { deny: ["Calculator"] })).toBe("deny");
  for (const name of ["store", "load", "stored", "sleep"]) expect(verdict(plain(name), { ask: ["*"] })).toBe("allow");
});

test("a rule names a tool, a group or a pattern of names", () => {
  const call = plain("mcp.github.create_issue", "write");
  for (const rule of ["mcp.github", "mcp.*.create_*", "mcp.github.create_issue(*)"]) {
    expect(verdict(call, { allow: [rule] })).toBe("allow");
  }
  for (const rule of ["mcp.git", "mcp.github(x)"]) expect(verdict(call, { allow: [rule] })).toBe("ask");
});

test.each(["shell(npm test", "shell()", "shell npm", "(x)", "shell:ls", "a,b", ""])("%j is no rule", (rule) => {
  expect(() => policyOf({ deny: [rule] })).toThrow("is not a rule");
});

describe("commands", () => {
  const policy = { allow: ["shell(npm test*)", "shell(git status)", "shell(echo *)"] };

  test.each([
    "npm test",
    "npm   test -- --watch",
    "npm test && git status",
    "npm test 2>&1 | echo; git status >/dev/null",
    `echo "a; rm x" 'b && $(rm x)' c\\;d "\${HOME}"`,
    "npm test \\\n  --ci # then; rm x",
  ])("allows %j", (command) => expect(verdict(shell(command), policy)).toBe("allow"));

  test.each([
    "git status --short",
    ...["&&", "||", ";", "|", "&", "\n"].map((separator) => `npm test ${separator} rm x`),
    "npm test $(rm x)",
    'echo "`rm x`"',
    'echo "$\\\n(rm x)"',
    "npm test <(rm x)",
    "npm test > ~/.profile",
    "npm test >& out",
    "echo ${x:-$(rm x)}",
    "echo $'\\'' ; rm x #'",
    "echo # '\nrm x\n# '",
    "echo () (rm x); echo",
    "NODE_OPTIONS=--require=./x npm test",
    "./npm test",
    "'npm test/../x'",
    "echo 'unclosed",
    "",
  ])("asks about %j", (command) => expect(verdict(shell(command), policy)).toBe("ask"));

  test.each([
    "git push",
    "ls && git  push --force",
    "FOO=1 sudo -u me /usr/bin/git push",
    `g"it" 'push'`,
    "echo $(git push)",
    "echo `git push`",
    "(cd a; git push)",
    "if true; then git push; fi",
    `bash -lc "sh -c 'git push'"`,
    "eval git push",
    "2>/dev/null GIT push",
    "cat <<EOF\nit's\nEOF\ngit push",
  ])("the deny-list and deny rules see %j", (command) => {
    expect(verdict(shell(command, true), { allow: ["shell"], denied_commands: ["git push"] })).toBe("deny");
    expect(verdict(shell(command), { allow: ["shell"], deny: ["shell(git push*)"] })).toBe("deny");
  });

  test.each(["echo git push", "git pushes", "git commit -m 'x; git push'", "cat <<EOF\ngit push\nEOF"])(
    "the deny-list leaves %j alone",
    (command) => expect(verdict(shell(command), { allow: ["shell"], denied_commands: ["git push"] })).toBe("allow"),
  );

  test("the folder that a command runs in needs no rule, but must be permitted", () => {
    const inFolder = (path: string) => ({
      ...shell("npm test"),
      subjects: [...shell("npm test").subjects, ...file("read", path).subjects],
    });
    expect([verdict(inFolder("/w/app"), policy), verdict(inFolder("/etc"), policy)]).toEqual(["allow", "deny"]);
  });

  test("huge and deeply nested commands get an answer", () => {
    for (const unit of ["$(", "(", "`", "a;", "a\\\n", "sudo ", "eval "]) {
      expect(verdict(shell(unit.repeat(50_000)), { ...policy, denied_commands: ["rm"] })).toBe("ask");
    }
  });
});

describe("always", () => {
  test.each<[PolicyCall, string[], PolicyCall, PolicyCall]>([
    [shell("npm test -- a"), ["shell(npm test *)"], shell("npm test"), shell("npm publish")],
    [shell("npm run lint | head"), ["shell(npm run lint *)", "shell(head *)"], shell("head a"), shell("npm run x")],
    [shell("rm *.o"), ["shell(=rm *.o)"], shell("rm *.o"), shell("rm -rf / a.o")],
    [shell("git -C a log"), ["shell(=git -C a log)"], shell("git -C a log"), shell("git -C a push")],
    [shell("echo a > b"), ["shell(=echo a > b)"], shell("echo a > b"), shell("echo a > c")],
    [file("write", "/w/a/b"), ["write_file(./**)", "edit_file(./**)"], file("write", "/w/c"), shell("ls")],
    [web("a.example"), ["web_fetch(a.example)"], web("a.example"), web("b.example")],
  ])("for %j adds %j", (call, rules, alike, unlike) => {
    expect(decide(call, contextOf())).toEqual({ verdict: "ask", rules });
    expect([call, alike, unlike].map((each) => verdict(each, {}, rules))).toEqual(["allow", "allow", "ask"]);
  });

  test("for the workspace leaves a narrower ask rule asking", () => {
    const context = contextOf({ ask: ["*(prod/**)"] }, { rules: ["write_file(./**)"] });
    expect(decide(file("write", "/w/prod/a"), context)).toEqual({ verdict: "ask", rules: ["write_file(prod/**)"] });
  });
});

test("a call with two paths needs a rule for each", () => {
  const move = (to: string): PolicyCall => ({
    name: "move",
    effects: ["write"],
    subjects: [...file("write", "/w/out/a").subjects, ...file("write", to).subjects],
  });
  expect(["/w/out/b", "/w/src/b"].map((to) => verdict(move(to), { allow: ["move(out/**)"] }))).toEqual([
    "allow",
    "ask",
  ]);
});

test.each([
  ["example.com", "example.com:8443", "allow"],
  ["https://Example.com/", "example.com.", "allow"],
  ["*.example.com", "api.example.com", "allow"],
  ["example.com:443", "example.com", "allow"],
  ["::1", "[::1]:3000", "allow"],
  ["*.example.com", "badexample.com", "ask"],
  ["example.com", "example.com.other.example", "ask"],
  ["localhost:3000", "localhost:3001", "ask"],
  ["10.*", "10.other.example", "ask"],
])("web_fetch(%s) and %s: %s", (pattern, host, expected) => {
  expect(verdict(web(host), { allow: [`web_fetch(${pattern})`] })).toBe(expected);
});

test.each<[string[], string[], string, string, boolean]>([
  [["web_fetch", "web_fetch(*)", "web_fetch(*:80)", "*"], [], "10.0.0.5", "10.0.0.5", false],
  [["web_fetch(*.corp.example)"], [], "wiki.corp.example", "10.0.0.5", false],
  [[], ["web_fetch(wiki.corp.example)"], "wiki.corp.example", "10.0.0.5", false],
  [["web_fetch(localhost:3000)"], [], "localhost:7233", "127.0.0.1", false],
  [["other(10.*)"], [], "10.0.0.5", "10.0.0.5", false],
  [["web_fetch(wiki.corp.example)"], [], "wiki.corp.example", "10.0.0.5", true],
  [["web_fetch(10.*)"], [], "wiki.corp.example", "10.0.0.5", true],
  [[], ["web_fetch(localhost:3000)"], "localhost:3000", "::1", true],
])("with allow %j and always %j, %s at %s is reachable: %s", (allow, rules, host, address, expected) => {
  expect(allowsPrivateAddress("web_fetch", host, address, contextOf({ allow }, { rules }))).toBe(expected);
});

test("tighten keeps restrictions and drops grants", () => {
  const base = policyOf({ read_only: true, allow: ["a"], deny: ["b"], approval_timeout_seconds: 5 });
  const extra = { read_only: false, allow: ["*"], allowed_paths: ["/"], deny: ["c"], approval_timeout_seconds: 9 };
  expect(tighten(base, extra)).toEqual({ ...base, deny: ["b", "c"] });
});
