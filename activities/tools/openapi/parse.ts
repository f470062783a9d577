import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { parseLenientJson, withPlainIndent } from "../../../core/host/files/data-file.ts";
import type { Json } from "../../../core/json.ts";

/** Real documents repeat keys and use one anchor hundreds of times. A parser's message quotes the text, so that part goes. */
const YAML_PARSER = `
  const { parentPort, workerData: { library, text } } = require("node:worker_threads");
  try {
    const options = { merge: true, uniqueKeys: false, maxAliasCount: 10000, logLevel: "error", schema: "core" };
    parentPort.postMessage({ value: require(library).parse(text, options) });
  } catch (error) {
    parentPort.postMessage({ problem: error.message.split("\\n")[0].replace(/:$/, "") });
  }`;

/** JSON or YAML, told apart by the text, since a URL need not end in either. */
export async function parseDocument(source: string): Promise<Json> {
  const text = withPlainIndent(source);
  if (!/^\s*(#.*\s+)*([{[]|\/[/*])/.test(text)) return parseYaml(text);
  try {
    return JSON.parse(text) as Json;
  } catch {
    return parseLenientJson(text).then(
      (value) => (value ?? null) as Json,
      (error: unknown) => parseYaml(text).catch(() => Promise.reject(error)),
    );
  }
}

/** Megabytes of YAML take seconds, in which a worker would miss its heartbeats, so a thread does it. */
async function parseYaml(text: string): Promise<Json> {
  const library = createRequire(import.meta.url).resolve("yaml");
  const thread = new Worker(YAML_PARSER, { eval: true, execArgv: [], workerData: { library, text } });
  try {
    const [{ value, problem }] = (await once(thread, "message")) as [{ value: Json; problem?: string }];
    if (problem !== undefined) throw new SyntaxError(problem);
    return value;
  } finally {
    await thread.terminate();
  }
}
