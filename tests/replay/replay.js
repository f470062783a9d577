// Replays the histories in a folder on the built workflows, and prints each one's error, or null, as JSON.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { builtFile } from "../../dist/core/host/paths.js";

const folder = process.argv[2];
const suffix = ".history.json.gz";
const saved = readdirSync(folder)
  .filter((name) => name.endsWith(suffix))
  .map((name) => [name.slice(0, -suffix.length), gunzipSync(readFileSync(join(folder, name))).toString()]);
const tampered = ["tampered", saved[0][1].replaceAll('"openSession"', '"somethingElse"')];
const histories = [...saved, tampered].map(([workflowId, json]) => ({ workflowId, history: JSON.parse(json) }));

Runtime.install({ logger: new DefaultLogger("ERROR", () => {}), telemetryOptions: { logging: { forward: {} } } });
const errors = {};
const options = { workflowBundle: { codePath: builtFile("workflow-bundle.js") } };
for await (const { workflowId, error } of Worker.runReplayHistories(options, histories))
  errors[workflowId] = error?.message ?? null;
console.log(JSON.stringify(errors));
