// Bundling takes seconds, so it happens here, and only when needed, rather than at each start of a worker.
import { existsSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { hashFiles, NOTES, readIfThere, writeIfChanged } from "../files.js";

const ALWAYS_INPUTS = ["package-lock.json", "tooling/bundlers/workflows.js", "dist/workflow-bundle.js"];

export default async function bundleWorkflows(root) {
  const entry = join(root, "dist/workflows/index.js");
  const output = join(root, "dist/workflow-bundle.js");
  const notePath = join(root, NOTES, "workflow-inputs");
  if (!existsSync(entry)) return rmSync(output, { force: true });
  const [lastHash, ...lastInputs] = (readIfThere(notePath) ?? "").split("\n");
  if (lastHash === hashFiles(root, lastInputs)) return;

  const inputs = [...ALWAYS_INPUTS];
  const recordInputs = ({ hooks }) =>
    hooks.done.tap("record-inputs", ({ compilation }) => {
      const files = [...compilation.fileDependencies].map((path) => relative(root, path));
      inputs.push(...files.filter((file) => /^dist\/.*\.js$/.test(file)));
    });
  const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker");
  const { code } = await bundleWorkflowCode({
    workflowsPath: entry,
    logger: new DefaultLogger("ERROR"),
    webpackConfigHook: (config) => ({ ...config, plugins: [...(config.plugins ?? []), recordInputs] }),
  });
  writeIfChanged(output, code);
  writeIfChanged(notePath, [hashFiles(root, inputs), ...inputs].join("\n"));
}
