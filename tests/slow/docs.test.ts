// Compiles and runs every code sample: the fences of README.md and docs/, and the examples of library and extensions.
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import Database from "better-sqlite3";
import { transform } from "esbuild";
import { marked } from "marked";
import { connect } from "../../client/index.ts";
import { says } from "../../client/testing/index.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { runNode, typeCheck, userProject } from "../install/project.ts";
import { tempFolder } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";
import { listen, officialServer } from "../support/mcp/servers.ts";

const ADVICE = `
A sample must run as it stands. One that exports \`register\` is loaded as an extension, one that imports "perdure" runs
as a program, and any other runs as a script, with --yes. The model is scripted, and https://example.com is a mock.
Either make the sample whole, or give it the file, input or tool that it needs in tests/slow/docs.test.ts.
An outline that is not meant to run belongs in a \`\`\`text fence.`;

const LANGUAGES = {
  ts: "ts",
  typescript: "ts",
  js: "js",
  javascript: "js",
  mjs: "js",
  cjs: "js",
  py: "py",
  python: "py",
};

const read = (path: string) => readFileSync(join(PACKAGE_ROOT, path), "utf8");
const filesIn = (folder: string, pattern: RegExp) =>
  readdirSync(join(PACKAGE_ROOT, folder))
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));

function fencesOf(page: string) {
  const fences: { tag: string; source: string }[] = [];
  marked.walkTokens(marked.lexer(read(page)), (token) => {
    if (token.type === "code")
      fences.push({ tag: (token.lang ?? "").split(/\s/)[0].toLowerCase(), source: token.text });
  });
  return fences;
}

function sampleOf(title: string, language: string, source: string, page?: string) {
  const isExtension = /^export (default )?(async )?(function|const) register\b|exports\.register\b/m.test(source);
  const isProgram = /(from |require\(|import\()["']perdure(\/\w+)?["']/.test(source);
  const kind = language === "py" ? "script" : isExtension ? "extension" : isProgram ? "program" : "script";
  const file = `${title.replace(/\W+/g, "-")}.${/\brequire\(|\bexports\./.test(source) ? "c" : "m"}${language}`;
  return { title, language, source, page, kind, file };
}
type Sample = ReturnType<typeof sampleOf>;

const pages = [...filesIn(".", /^README\.md$/), ...filesIn("docs", /\.md$/)];
const samples = [
  ...pages.flatMap((page) =>
    fencesOf(page)
      .filter(({ tag }) => tag in LANGUAGES)
      .map(({ tag, source }, index) => sampleOf(`${page}, sample ${index + 1}`, LANGUAGES[tag], source, page)),
  ),
  ...filesIn("examples", /^(library|extension).*\.ts$/).map((path) => sampleOf(path, "ts", read(path))),
];
const modules = samples.filter(({ kind }) => kind !== "script");

const stack = useStack();
const project = userProject(Object.fromEntries(modules.map(({ file, source }) => [file, source])));
let typeErrors: string[];
let origin: string;

beforeAll(async () => {
  ({ origin } = await listen((_, response) => response.setHeader("content-type", "application/json").end("[]")));
  const files = modules.map(({ file }) => file);
  ({ errors: typeErrors } = await typeCheck(project, files, "--allowJs", "--checkJs", "--skipLibCheck"));
});

const SHOP_API = `openapi: 3.1.0
paths:
  /orders:
    get:
      operationId: listOrders
      parameters: [{ name: status, in: query }]
      responses: { 200: { content: { application/json: { schema: { items: { required: [id, total] } } } } } }
  /orders/{orderId}/refunds:
    post: { operationId: createRefund, requestBody: { content: { application/json: {} } } }
`;

/** What the samples take for granted. */
function workspaceOf({ source, page }: Sample) {
  const manifests = (page ? fencesOf(page) : []).filter((fence) => fence.source.includes("command_template"));
  const workspace = tempFolder({
    "src/a.ts": "// TODO\n",
    "src/a.py": "print(1)\n",
    "notes.txt": "one\n",
    "shop.yaml": SHOP_API,
    "my notes.txt": "one\ntwo\n",
    // The real npm would take a second to do as little.
    "bin/npm": "#!/bin/sh\necho ok\n",
    ...Object.fromEntries(manifests.map((fence, index) => [`tools-${index}.yaml`, fence.source])),
  });
  chmodSync(join(workspace, "bin/npm"), 0o755);
  new Database(join(workspace, "shop.db")).exec("CREATE TABLE orders (id)").close();
  const settings = {
    manifests: manifests.map((_, index) => `tools-${index}.yaml`),
    mcp_servers: {
      ...(source.includes("mcp.everything") && { everything: officialServer("everything") }),
      ...(source.includes("mcp.files") && { files: officialServer("filesystem", "${workspaceFolder}") }),
    },
    openapi: { ...(source.includes("api.shop") && { shop: { spec: "shop.yaml", base_url: origin } }) },
    policy: { allow: [`web_fetch(${new URL(origin).host})`] },
  };
  return { workspace, settings };
}

/** What is wrong with the sample, if anything. */
async function problemOf(sample: Sample) {
  const { kind, file, language } = sample;
  const foreign = /https?:\/\/(?!example\.com(?![\w.:-])|127\.0\.0\.1:\$\{)[^\s"'`]+/.exec(
    sample.source.replace(/(^|\s)(\/\/|#) .*/g, ""),
  );
  if (foreign) return `It names ${foreign[0]}, and tests reach no real host.`;
  const errors = typeErrors.filter(
    (line) => line.startsWith(file) || !modules.some((other) => line.startsWith(other.file)),
  );
  if (kind !== "script" && errors.length > 0) return errors.join("\n");

  const source = sample.source.replaceAll("https://example.com", origin);
  const { workspace, settings } = workspaceOf(sample);
  const { model } = await stack.model(() => says("Done."));
  const PATH = `${join(workspace, "bin")}:${stack.env.PATH}`;
  const env = { ...stack.env, ...model.env, PATH, GITHUB_API_URL: origin, GITHUB_TOKEN: "for-the-mock" };

  if (kind === "program") {
    const compiled = join(project, file.replace(/[jt]s$/, "js"));
    writeFileSync(compiled, (await transform(source, { loader: "ts", target: "node20" })).code);
    const { code, stdout, stderr } = await runNode([compiled], { cwd: workspace, env });
    return code === 0
      ? undefined
      : `${code === null ? "It did not exit" : `It exited with ${code}`}:\n${stdout}${stderr}`;
  }

  const client = await connect({ env });
  try {
    const options = { workspace, settings, yes: true, signal: AbortSignal.timeout(60_000) };
    if (kind === "extension") writeFileSync(join(project, file), source);
    const result = await (kind === "extension"
      ? client.runScript('await glob({ pattern: "*" })', {
          ...options,
          settings: { extensions: [join(project, file)] },
        })
      : client.runScript(source, {
          ...options,
          language: language !== "py" ? "typescript" : /^from tools /m.test(source) ? "cpython" : "python",
        }));
    if (result.state !== "completed") return `It ended as ${result.state}: ${result.error?.message ?? ""}`;
    return (await stack.events(result.sessionId)).find((event) => event.level === "warning")?.text;
  } finally {
    await client.close();
  }
}

test("there are samples of every kind", () => {
  expect(new Set(samples.map(({ kind }) => kind))).toEqual(new Set(["script", "program", "extension"]));
  expect(samples.some(({ language }) => language === "py")).toBe(true);
});

async function expectToRun(sample: Sample) {
  const problem = await problemOf(sample);
  if (problem) throw new Error(`${problem}\n\n${sample.source}\n${ADVICE}`);
}

test.each(samples.map((sample) => [sample.title, sample.kind, sample] as const))("%s (%s)", (_, __, sample) =>
  expectToRun(sample),
);
