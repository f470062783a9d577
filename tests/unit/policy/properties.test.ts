import { spawnSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { decide, type PolicyCall, tighten } from "../../../core/policy/index.ts";
import { tempFolder } from "../../support/basics.ts";
import { contextOf, file, plain, policyOf, shell, web } from "./support.ts";

const RUNS = { seed: 1, numRuns: 500 };
const STRICTNESS = { allow: 0, ask: 1, deny: 2 };

const joined = (pieces: string[], separator: string, maxLength: number) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength, size: "max" }).map((each) => each.join(separator));
const SYNTAX = [..." ;&|\n'\"\\`#()*=<>{}$\t", "&&", "$(", "${", "$'", "\\\n", "2>&1", "<<"];
const command = joined([...SYNTAX, "git ", "git push", "npm test", "ls ", "rm "], "", 8);
const path = joined(["src", "a b", "*", "x.log", ".env", ".git", "(x)", "..", "=", "é\n"], "/", 4);
const call = fc.oneof(
  fc.tuple(fc.oneof(command, fc.string()), fc.boolean()).map(([text, sandboxed]) => shell(text, sandboxed)),
  fc
    .tuple(fc.constantFrom("read", "write"), fc.constantFrom("/w/", "/data/"), path)
    .map(([access, root, rest]) => file(access, root + rest)),
  fc.constantFrom("a.example", "b.example:8080", "[::1]:80", "10.0.0.1").map(web),
  fc.constantFrom(plain("calculator"), plain("mcp.a b.c(d)", "write"), plain("process.wait", "read")),
) as fc.Arbitrary<PolicyCall>;
const rules = fc.subarray(
  "*,shell,shell(git *),shell(git push*),shell(ls),*(src/**),write_file,read_file(*.log),web_fetch(*.example),mcp".split(
    ",",
  ),
  { maxLength: 3 },
);
const policy = fc
  .record({
    read_only: fc.constantFrom(false, false, false, true),
    allowed_paths: fc.subarray(["/data", "/"]),
    denied_paths: fc.subarray(["*.log", "src/a b"]),
    denied_commands: fc.subarray(["rm"]),
    allow: rules,
    ask: rules,
    deny: fc.oneof(fc.constant([]), rules),
  })
  .map((each) => policyOf(each));

test("tightening never loosens a verdict", () => {
  fc.assert(
    fc.property(call, policy, policy, rules, (each, base, extra, rules) => {
      const strictness = (policy: typeof base) => STRICTNESS[decide(each, contextOf(policy, { rules })).verdict];
      return strictness(tighten(base, extra)) >= strictness(base);
    }),
    RUNS,
  );
});

test("the rules that 'always' adds allow the call", () => {
  fc.assert(
    fc.property(call, policy, (each, policy) => {
      const decision = decide(each, contextOf(policy));
      fc.pre(decision.verdict === "ask");
      expect(decide(each, contextOf(policy, { rules: decision.rules }))).toEqual({ verdict: "allow" });
    }),
    RUNS,
  );
});

test("no grant lifts a denial", () => {
  fc.assert(
    fc.property(call, policy, rules, (each, policy, rules) => {
      fc.pre(decide(each, contextOf(policy)).verdict === "deny");
      return decide(each, contextOf({ ...policy, allow: ["*"], ask: [] }, { rules })).verdict === "deny";
    }),
    RUNS,
  );
});

test.each(["sh", "bash"])("what shell(true *) allows runs nothing else in a real %s", (program) => {
  const context = contextOf({ allow: ["shell(true *)"] });
  const allowed = fc
    .sample(joined([...SYNTAX, "other", " other ", "true "], "", 8), { seed: 1, numRuns: 4000 })
    .map((rest) => `true ${rest}`)
    .filter((text) => text.includes("other") && decide(shell(text), context).verdict === "allow");
  const input = [...allowed, "true; other"]
    .map((text) => `(eval '${text.replaceAll("'", "'\\''")}') </dev/null`)
    .join("\n");
  const run = spawnSync(program, { input: `exec 3>&1; other() { echo ran >&3; }\n${input}\nwait`, cwd: tempFolder() });
  expect(allowed.length).toBeGreaterThan(100);
  // The one line comes from the last command, which shows that a run would be seen.
  expect(String(run.stdout)).toBe("ran\n");
});
