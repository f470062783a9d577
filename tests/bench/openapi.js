import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { readDocument } from "../../dist/activities/tools/openapi/document.js";
import { readOperations } from "../../dist/activities/tools/openapi/operations.js";
import { fileSource } from "../../dist/activities/tools/openapi/sources.js";
import { PACKAGE_ROOT } from "../../dist/core/host/paths.js";
import { createSandbox } from "../../dist/sandbox/index.js";
import { compare, interleave } from "./measure.js";

const GITHUB = join(PACKAGE_ROOT, "node_modules/@octokit/openapi/generated/api.github.com.json");
const CALLED = ["repos/get", "issues/list-for-repo", "issues/create-comment"];

/** PERDURE_BENCH_OPENAPI names another release of GitHub's document. */
export async function openapi({ folder }) {
  const document = await readDocument(fileSource(process.env.PERDURE_BENCH_OPENAPI ?? GITHUB));
  const all = readOperations(document, () => false).operations.map(({ name, description, input, output }) => ({
    path: ["api", "github", name],
    description,
    input,
    output,
  }));
  const isCalled = ({ path }) => CALLED.includes(path[2]);
  const ten = [...all.filter(isCalled), ...all.filter((tool) => !isCalled(tool))].slice(0, 10);
  const sandbox = createSandbox();
  const settings = { imports: [], script_cpu_seconds: 10, script_memory_mb: 256 };
  const workspace = folder();
  const start = (functions) => {
    const surface = { id: `${functions.length}`, functions, directOnly: [] };
    return async () => {
      const source = `const place = { owner: "${randomUUID()}", repo: "r" };
        const { full_name } = await api.github.repos_get(place);
        for (const { number } of await api.github.issues_list_for_repo({ ...place, state: "open" }))
          await api.github.issues_create_comment({ ...place, issue_number: number, body: { body: full_name } });`;
      const request = { language: "typescript", source, input: null, seed: "1", surface, workspace, settings };
      const prepared = await sandbox.prepare(request);
      assert(prepared.ok, prepared.error?.message);
      const machine = sandbox.start(prepared.program);
      assert.equal((await machine.react({ settled: [] })).asked.length, 1);
      machine.dispose();
    };
  };
  const { many, few } = await interleave({ many: start(all), few: start(ten) }, { rounds: 60, warmUp: 20 });
  await sandbox.close();
  compare(`Check and start with GitHub's ${all.length} operations`, many, "10 of them", few, 2);
}
