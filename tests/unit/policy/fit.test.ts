import { expect, test } from "@jest/globals";
import { doubtfulRules, unfitRules, widen } from "../../../core/policy/fit.ts";
import { policyOf } from "./support.ts";

const tools = [
  ...["shell", "sql", "web_fetch", "write_file", "deploy"].map((name) => ({ name, hasSubjects: true })),
  ...["billing.refund", "mcp.github.create_issue"].map((name) => ({ name, hasSubjects: false })),
];

test.each([
  "billing.refund(*P2*)",
  "billing(x)",
  "mcp.github.*(main)",
  "sql(DROP *)",
  "web_fetch(POST *)",
  "web_fetch(*/admin)",
])("%s can never fit, so it restricts its whole tool and allows nothing", (rule) => {
  const policy = policyOf({ deny: [rule], ask: [rule], allow: [rule] });
  const both = [rule, rule.replace(/\(.*/, "")];
  expect(doubtfulRules(policy)).toHaveLength(3);
  expect(widen(policy, unfitRules(policy, tools))).toMatchObject({ deny: both, ask: both, allow: [rule] });
});

test.each([
  "*(migrations/**)",
  "deploy(*prod*)",
  "billing.refund(*)",
  "sql(updates.db)",
  "web_fetch(https://a.example/b)",
  "absent(x)",
])("%s is left as it is", (rule) => expect(unfitRules(policyOf({ deny: [rule] }), tools)).toEqual([]));
