import { expect, test } from "@jest/globals";
import { listPermissions, removePermission } from "../../../client/sessions/permissions.ts";
import { decide } from "../../../core/policy/index.ts";
import { createDriver, recordingTool, serveLedger } from "../../support/driver.ts";
import { contextOf, file, plain, shell } from "./support.ts";

const driver = await createDriver(["list", "close", "drop"].map((name) => recordingTool(`mcp.crm.${name}`).tool));

const rulesOf = (call, policy = {}) => (decide(call, contextOf(policy)) as any).rules;

test("one answer covers edits and writes, unless an ask rule keeps them apart", () => {
  expect(rulesOf(file("write", "/w/a"))).toEqual(["write_file(./**)", "edit_file(./**)"]);
  expect(rulesOf(file("write", "/w/a"), { ask: ["edit_file"] })).toEqual(["write_file(./**)"]);
});

test.each([
  ['git commit -m "Fix it"', ["git commit *"]],
  [
    `git add -A && git commit -m "$(cat <<'EOF'\nfix(parser): don't crash\n\nIt "broke".\nEOF\n)"`,
    ["git add *", "git commit *"],
  ],
  ["git commit -F - <<'END'\nFix it\nEND", ["git commit *"]],
  ['git -C app commit -m "Fix it"', ["git -C app commit *"]],
])("a commit's rule does not hold its message: %j", (command, patterns) => {
  expect(rulesOf(shell(command))).toEqual(patterns.map((pattern) => `shell(${pattern})`));
});

test.each([
  'git commit -m "$(cat <<EOF\n$(rm x)\nEOF\n)"',
  `git commit -m "$(cat <<'EOF'\nEOF)"; rm x; echo "$(cat\nEOF\n)"`,
  `git commit -m "$(cat <<'EOF'\na)"; rm x; echo "\nEOF\n)"`,
  `git commit -m '"$(cat <<"EOF"\n'; rm x; echo '\nEOF\n)"'`,
  `git commit # "$(cat <<'EOF'\nrm x\nEOF\n)"`,
  `git commit -m "$(cat <<'EOF'\nFix\nEOF\n)" && rm x`,
])("nor does it cover what only looks like a message: %j", (command) => {
  expect(decide(shell(command), contextOf({ allow: ["shell(git commit *)", "shell(echo *)"] })).verdict).toBe("ask");
});

test("one answer covers a whole MCP server, but for the tools that an ask rule names", async () => {
  const session = await driver.session({}, { policy: { ask: ["mcp.crm.drop"] } });
  const source =
    "await Promise.all([mcp.crm.list({}), mcp.crm.close({})]); await mcp.crm.close({}); await mcp.crm.drop({});";
  await session.run(source, { yes: false });
  expect(await session.approve({ server: true })).toHaveLength(2);
  expect((await session.drive()).pending.map(({ tool }) => tool)).toEqual(["mcp.crm.drop"]);
  await expect(session.approve({ server: true })).rejects.toThrow("ask rule");
  expect(decide(plain("mcp.other.list", "write"), contextOf({}, { rules: ["mcp.crm"] })).verdict).toBe("ask");
});

test("a project's rule holds for later sessions in that workspace alone, until it is removed", async () => {
  const first = await driver.session();
  const source = "await mcp.crm.list({});";
  await first.run(source, { yes: false });
  await first.approve({ project: true });
  const second = await driver.session({}, {}, first.workspace);
  expect((await second.run(source, { yes: false })).state).toBe("completed");
  expect((await (await driver.session()).run(source, { yes: false })).state).toBe("waiting");
  const { sessionId } = second;
  expect(await listPermissions(driver.backend, { sessionId })).toEqual([{ rule: "mcp.crm.list", scope: "project" }]);
  await removePermission(driver.backend, "mcp.crm.list", { sessionId });
  expect((await second.run(source, { yes: false })).state).toBe("waiting");
});

test("a script reaches the ports of its own session's processes, and no other", async () => {
  const other = await serveLedger();
  const server = `require("http").createServer((_, reply) => reply.end("mine")).listen(0, "127.0.0.1")`;
  const session = await driver.session({ "server.cjs": server }, { policy: { allow: ["shell"] } });
  const { value } = await session.run(
    `const { process_id } = await shell({ command: "${process.execPath} server.cjs", background: true });
     let url; while (!(url = (await process.list({}))[0]?.urls[0])) await sleep(50);
     return { process_id, url, body: await (await fetch(url)).text() };`,
    { yes: false },
  );
  const stranger = await (await driver.session()).run(`await fetch("${value.url}")`);
  const elsewhere = await session.run(`await fetch("${other.url}")`);
  await session.run(`await process.stop({ process_id: "${value.process_id}" })`);
  expect(value.body).toBe("mine");
  for (const { error } of [stranger, elsewhere]) expect(error.message).toContain("loopback address");
});
