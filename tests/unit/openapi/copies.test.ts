import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createOpenApiSource } from "../../../activities/tools/openapi/index.ts";
import { Retention } from "../../../core/host/store/retention.ts";
import { tempFolder } from "../../support/basics.ts";
import { createHost } from "../../support/host.ts";
import { documentOf, offer } from "./support.ts";

test.each([{}, { PERDURE_ENCRYPTION_KEY: randomBytes(32).toString("base64") }])(
  "a worker without the document goes on with the session's latest copy, which is deleted with it (%#)",
  async (env) => {
    const { store, newSession } = await createHost([], env);
    const folder = tempFolder({ "spec.json": JSON.stringify(documentOf({ "/x": { $ref: "x.json" } })) });
    const settings = { spec: join(folder, "spec.json"), base_url: "http://localhost" };
    const onNewWorker = (sessionId) => offer({}, settings, { sessionId, source: createOpenApiSource(store) });
    const [first, second, newcomer] = [await newSession(), await newSession(), await newSession()];
    for (const [sessionId, method] of [
      [first, "get"],
      [second, "get"],
      [first, "put"],
    ]) {
      writeFileSync(join(folder, "x.json"), JSON.stringify({ [method]: {} }));
      expect(await onNewWorker(sessionId)).toMatchObject({ names: [`${method}_x`], missing: [] });
    }
    rmSync(folder, { recursive: true });

    const missing = [{ reason: expect.stringMatching(/no such file.*uses its copy/) }];
    expect(await onNewWorker(first)).toMatchObject({ names: ["put_x"], missing });
    expect((await onNewWorker(second)).names).toEqual(["get_x"]);
    expect((await onNewWorker(newcomer)).names).toEqual([]);
    for (const id of [first, second, newcomer]) await new Retention(store.database).remove(id);
    expect(await store.database.rows("SELECT hash FROM records")).toEqual([]);
  },
);
