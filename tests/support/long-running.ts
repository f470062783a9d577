import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, jest } from "@jest/globals";
import { tempFolder } from "./basics.ts";
import { connect } from "./client.ts";
import { createDriver, recordingTool } from "./driver.ts";

/** The engine with an effect, `send`, and a read, `tick`, which calls `hooks.onTick`; and a client of the same home. */
export async function useLongRunning() {
  const hooks = { onTick() {} };
  const send = recordingTool("send");
  const tick = recordingTool("tick", () => void hooks.onTick(), { effects: [], recovery: "repeat", inline: true });
  const driver = await createDriver([send.tool, tick.tool]);
  const client = await connect({ env: { PERDURE_HOME: driver.services.env.PERDURE_HOME } });
  afterAll(() => client.close());
  afterEach(() => {
    send.calls.length = 0;
    hooks.onTick = () => {};
    jest.restoreAllMocks();
  });
  return {
    driver,
    client,
    hooks,
    sent: () => send.calls.map(({ n }) => n),
    count: async (from: string, ...params) =>
      Number((await driver.store.database.rows<any>(`SELECT count(*) AS n FROM ${from}`, params))[0].n),
    async exported(sessionId: string) {
      const lines: string[] = [];
      for await (const line of client.export(sessionId)) lines.push(JSON.stringify(line));
      const file = join(tempFolder(), "session.jsonl");
      writeFileSync(file, lines.join("\n"));
      return file;
    },
  };
}

export function skip(ms: number) {
  const now = Date.now() + ms;
  jest.spyOn(Date, "now").mockImplementation(() => now);
}

export async function verdicts({ entries }) {
  const found: string[] = [];
  for await (const entry of entries) if (entry.type === "end") found.push(entry.verdict);
  return found;
}
