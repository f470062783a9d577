// examples/refunds, as docs/refunds.md walks through it.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "@jest/globals";
import { startTestStack } from "../../client/testing/index.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { typeCheck, userProject } from "../install/project.ts";
import { finalizers, until } from "../support/basics.ts";
import { postgresPrograms, startPostgres } from "../support/postgres.js";

const JITI = join(PACKAGE_ROOT, "node_modules/jiti/lib/jiti-cli.mjs");
const example = (name: string) => join(PACKAGE_ROOT, "examples/refunds", name);

async function addressOf(program: ChildProcess) {
  const [line] = await Promise.race([once(createInterface(program.stdout!), "line"), once(program, "exit")]);
  expect(line).toMatch(/^http:/);
  return line as string;
}

test("the example's types hold", async () => {
  const files = ["payments.ts", "service.ts"].map(example);
  expect((await typeCheck(userProject({}), files, "--allowImportingTsExtensions", "--skipLibCheck")).errors).toEqual(
    [],
  );
});

test("500 refunds are paid once each and as the right user, through a kill, a bug and an amend", async () => {
  const postgres = postgresPrograms() ? await startPostgres() : undefined;
  const stack = await startTestStack({ env: { PERDURE_STORE: await postgres?.create() } });
  finalizers.push(() => stack.close().finally(() => postgres?.stop()));
  const start = (name: string, env = {}) =>
    stack.spawn(process.execPath, [JITI, example(name)], {
      env: { PORT: "0", ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
  const payments = await addressOf(start("payments.ts"));
  // A worker's own token must never stand in for a user's.
  const copies = [1, 2].map(() => start("service.ts", { PAYMENTS_URL: payments, PAYMENTS_TOKEN: "south-token" }));
  const [first, second] = await Promise.all(copies.map(addressOf));

  const paid = async (): Promise<any[]> => (await fetch(`${payments}/paid`)).json() as any;
  async function call(user: string, path: string, body?: object, { service = second, key = undefined as string } = {}) {
    const headers = { authorization: `Bearer ${user}`, ...(key && { "idempotency-key": key }) };
    const response = await fetch(service + path, {
      headers,
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    return { status: response.status, json: (await response.json()) as any };
  }
  const forBoth = (ask: (user: string) => ReturnType<typeof call>) =>
    Promise.all(["north", "south"].map(async (user) => (await ask(user)).json));
  const twice = (expected: object) => [expected, expected];

  const script = readFileSync(example("refund-all.ts"), "utf8");
  const started = await forBoth((user) =>
    call(user, "/sessions", { script, detach: true }, { service: first, key: "run" }),
  );
  const sessions = { north: started[0].sessionId, south: started[1].sessionId };
  await until(async () => (await paid()).length >= 60, "the first refunds", 200_000);
  copies[0].kill("SIGKILL");

  // A repeated request follows the first one's turn, here through the other copy.
  expect(await forBoth((user) => call(user, "/sessions", { script }, { key: "run" }))).toMatchObject(
    started.map(({ sessionId }) => ({
      sessionId,
      state: "failed",
      error: { message: expect.stringContaining("NaN") },
    })),
  );
  expect(await paid()).toHaveLength(350);

  const fixed = script.replace("Number(amount)", 'Number(amount.replaceAll(",", ""))');
  const amend = (user: string) =>
    call(
      user,
      `/sessions/${sessions[user]}/amend`,
      { script: fixed, output: { required: ["refunded"] } },
      { key: "fix" },
    );
  expect(await forBoth(amend)).toMatchObject(twice({ state: "waiting" }));
  expect((await call("north", `/sessions/${sessions.north}/approve`, {})).status).toBe(403);
  expect((await call("south", `/sessions/${sessions.north}`)).status).toBe(404);

  const { json: inbox } = await call("finance", "/inbox");
  expect(inbox).toMatchObject(twice({ request: { arguments: { cents: 120_000 } } }));
  for (const { sessionId, request } of inbox)
    await call("finance", `/sessions/${sessionId}/approve`, { request: request.id });
  expect(await forBoth(amend)).toMatchObject(twice({ state: "completed", value: { refunded: 250 }, reused: 175 }));
  const { json: decisions } = await call("north", "/decisions");
  expect(decisions).toMatchObject([{ by: "finance", approved: true }]);

  // The keys hold in a new session too, where no ledger does.
  expect((await call("north", "/sessions", { script: fixed })).json.state).toBe("completed");
  const refunds = await paid();
  expect(refunds).toHaveLength(500);
  expect(new Set(refunds.map(({ order }) => order)).size).toBe(500);
  expect(refunds.filter(({ shop, order }) => !order.startsWith(shop))).toEqual([]);
}, 600_000);
