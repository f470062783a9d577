import { expect, test } from "@jest/globals";
import { decide, type PolicyCall } from "../../../core/policy/index.ts";
import { workspaceWith } from "../files/harness.ts";
import { contextOf, file } from "./support.ts";

const verdict = (call: PolicyCall, allow: string[] = []) => decide(call, contextOf({ allow })).verdict;

test.each([
  ".npmrc",
  "infra/prod.tfvars",
  "infra/Terraform.TFSTATE",
  "terraform.tfstate.backup",
  "credentials.json",
  ".dev.vars",
  ".dev.vars.staging",
  "serviceAccountKey.json",
  ".streamlit/secrets.toml",
])("reading %s asks, and the answer 'always' covers that file alone", (path) => {
  const read = file("read", `/w/${path}`);
  const rules = [`read_file(./${path})`];
  expect(decide(read, contextOf())).toEqual({ verdict: "ask", rules });
  expect(decide(read, contextOf({}, { rules })).verdict).toBe("allow");
  expect(decide(file("read", `/w/other/${path}`), contextOf({}, { rules })).verdict).toBe("ask");
});

test.each(["main.tf", "prod.tfvars.example", ".dev.vars.example", "credentials.ts", "credentials.json/notes"])(
  "%s is read without asking",
  (path) => expect(verdict(file("read", `/w/${path}`))).toBe("allow"),
);

test("a rule must name the file, also to move it to a plain name, while its size is no secret", () => {
  const read = file("read", "/w/prod.tfvars");
  expect([verdict(read, ["read_file(./**)"]), verdict(read, ["read_file(*.tfvars)"])]).toEqual(["ask", "allow"]);
  const subjects = [...read.subjects, ...file("write", "/w/plain.txt").subjects];
  expect(verdict({ name: "move", effects: ["write"], subjects }, ["move(./**)"])).toBe("ask");
  expect(verdict({ ...read, name: "stat" })).toBe("allow");
});

test("a search of a folder passes over what such a file holds, unless a rule names it", async () => {
  const files = { ".npmrc": "token=1", "a.txt": "token=2" };
  const found = async (allow: string[]) =>
    (await workspaceWith(files, { policy: { allow } }).call("grep", { pattern: "token" })).map(({ path }) => path);
  expect([await found([]), await found(["read_file(.npmrc)"])]).toEqual([["a.txt"], [".npmrc", "a.txt"]]);
  expect(await workspaceWith(files).call("glob", { pattern: "*" })).toEqual([".npmrc", "a.txt"]);
});
