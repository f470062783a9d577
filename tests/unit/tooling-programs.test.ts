import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { builtFile, PACKAGE_ROOT } from "../../core/host/paths.ts";

const readJson = (path: string) => JSON.parse(readFileSync(join(PACKAGE_ROOT, path), "utf8"));

test("an install gets the very version of Temporal's SDK that the bundles were made with", () => {
  const { dependencies } = readJson("package.json");
  for (const name of ["activity", "client", "common", "worker", "workflow"].map((part) => `@temporalio/${part}`))
    expect([name, dependencies[name]]).toEqual([name, readJson(`node_modules/${name}/package.json`).version]);
});

test.each(["cli", "worker"])("the %s's bundle loads no module of the build from outside itself", (program) => {
  const folder = builtFile(`bin/${program}`);
  const code = readdirSync(folder).map((file) => readFileSync(join(folder, file), "utf8"));
  expect(code.join().match(/import\((__rewrite|pathToFileURL|"\.\.).{0,60}/g)).toBeNull();
});

test("a message type that is built on demand has the codecs that Temporal's own has", () => {
  const program = `
    import { createRequire } from "node:module";
    import { describeTypes } from "./tooling/programs/temporal-sdk.js";
    const require = createRequire(process.cwd() + "/");
    const protobuf = require("protobufjs/light");
    const { patchProtobufRoot } = require("@temporalio/proto/internal/patch-protobuf-root");
    const lazy = require("./tooling/programs/lazy-root.cjs").lazyRoot(protobuf, patchProtobufRoot, describeTypes());
    const eager = require("@temporalio/proto");
    const codecs = (type) => ["encoder", "decoder"].map((kind) => protobuf[kind](type.setup()).toString()).join();
    const compared = new Map();
    function compare(ours, theirs) {
      if (compared.has(theirs.fullName)) return;
      compared.set(theirs.fullName, ours.fullName === theirs.fullName && codecs(ours) === codecs(theirs));
      for (const { name, resolvedType } of theirs.fieldsArray)
        if (resolvedType?.fields) compare(ours.fields[name].resolvedType, resolvedType);
    }
    for (const name of ["SignalWithStartWorkflowExecutionRequest", "GetWorkflowExecutionHistoryResponse"])
      compare(lazy.temporal.api.workflowservice.v1[name], eager.temporal.api.workflowservice.v1[name]);
    const { EventType } = lazy.temporal.api.enums.v1;
    console.log(JSON.stringify({ compared: [...compared], started: EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED }));`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", program], { cwd: PACKAGE_ROOT });
  const { compared, started } = JSON.parse(output.toString());
  expect(compared.length).toBeGreaterThan(100);
  expect(compared.filter(([, isSame]) => !isSame)).toEqual([]);
  expect(started).toBe(1);
});
