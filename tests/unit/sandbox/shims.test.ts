import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { fileTools } from "../../../activities/tools/files/index.ts";
import { validateArguments } from "../../../activities/engine/validation.ts";
import { createSqlSource } from "../../../activities/tools/sql/index.ts";
import { webFetch } from "../../../activities/tools/web/web-fetch.ts";
import { toolName } from "../../../core/tools.ts";
import { stopServer, tempFolder } from "../../support/basics.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";
import { compile, drive, errorOf, run, valueOf } from "./harness.ts";

const FILES = { "a.txt": "é\r\n", "in/b.bin": new Uint8Array([0, 255, 7]), "in/deep/c.txt": "c" };
const sql = createSqlSource();
afterAll(() => sql.close!());
const tools = [...fileTools, webFetch, ...(await sql.offer(sessionContext())).tools];

function withRealTools(input: any = null) {
  const session = sessionContext({
    workspace: tempFolder(FILES),
    settings: { policy: { allow: ["web_fetch(127.0.0.1)"] } },
  });
  const answer = async ({ name, args }: any) => {
    const tool = tools.find((one) => toolName(one) === name)!;
    expect(await validateArguments(tool.input, args)).toBeUndefined();
    return tool.run(args, callContext(session));
  };
  return { functions: tools, workspace: session.workspace, answer, input };
}

describe("node:fs/promises, through the file tools", () => {
  const PREFACE = `const fs = require("node:fs/promises"), at = (name) => require("node:path").join(process.cwd(), name);
    const code = (promise) => promise.then(() => "ok", (error) => error.code);`;

  test.each([
    `return [await fs.readFile(at("a.txt"), "utf8"), [...(await fs.readFile(at("in/b.bin")))], await fs.readFile(at("in/b.bin"), { encoding: "hex" })]`,
    `await fs.writeFile(at("n"), "1"); await fs.writeFile(at("n"), new Uint8Array([50])); await fs.appendFile(at("n"), "é"); return String(await fs.readFile(at("n")))`,
    `return [await code(fs.writeFile(at("a.txt"), "", { flag: "wx" })), await code(fs.readFile(at("no"), "utf8")), await code(fs.access(at("no"))), await code(fs.access(at("in")))]`,
    `return [await fs.readdir(at(".")), (await fs.readdir(at("in"), { recursive: true })).sort(), (await fs.readdir(at("in"), { withFileTypes: true })).map((e) => [e.name, e.isFile(), e.isDirectory()])]`,
    `const s = await fs.stat(at("a.txt")); return [s.size, s.isFile(), s.mtime.getFullYear() > 2000, s.mode & 0o600]`,
    `await fs.mkdir(at("x/y"), { recursive: true }); await fs.copyFile(at("in/b.bin"), at("x/y/b")); await fs.rename(at("x/y/b"), at("x/b")); return [await code(fs.mkdir(at("x"))), [...(await fs.readFile(at("x/b")))]]`,
    `await fs.unlink(at("a.txt")); await fs.rm(at("no"), { force: true }); const full = await code(fs.rmdir(at("in"))); await fs.rm(at("in"), { recursive: true }); return [full, await fs.readdir(at("."))]`,
    `return [await code(fs.copyFile(at("in/b.bin"), at("a.txt"), fs.constants.COPYFILE_EXCL)), await code(fs.appendFile(at("a.txt"), "x", { flag: "ax" })), await fs.readFile(at("a.txt"), "utf8")]`,
    `await fs.writeFile(at("k"), "x", { mode: 0o600 }); await fs.appendFile(at("l"), "x", { mode: "700" }); await fs.copyFile(at("k"), at("m")); await fs.mkdir(at("d"), 0o700); return Promise.all(["k", "l", "m", "d"].map(async (name) => (await fs.stat(at(name))).mode & 0o777))`,
    `return [await code(fs.mkdir(at("no/d"))), await code(fs.rmdir(at("a.txt"))), await code(fs.access(at("a.txt"), fs.constants.X_OK)), await code(fs.access(at("a.txt"), fs.constants.W_OK))]`,
    `const c = new AbortController(), wait = require("node:timers/promises").setTimeout(1e7, 1, { signal: c.signal }); c.abort(); const end = await code(wait); await code(fs.writeFile(at("a.txt"), "", { signal: c.signal })); return [end, await fs.readFile(at("a.txt"), "utf8")]`,
    `await fs.writeFile(at("w"), "é", "latin1"); await fs.writeFile(at("w"), await fs.readFile(at("w"), "latin1"), "utf8"); return fs.readFile(at("w"), "hex")`,
    `const q = new URLSearchParams("a=1&a=2"); q.delete("a", "1"); return [String(q), q.has("a", "1")]`,
  ])("agrees with Node on %s", async (body) => {
    const inNode = new Function("require", "process", `return (async () => { ${PREFACE} ${body} })()`);
    const folder = tempFolder(FILES);
    const expected = await inNode(createRequire(import.meta.url), { cwd: () => folder });
    expect(await valueOf(PREFACE + body, withRealTools())).toEqual(JSON.parse(JSON.stringify(expected)));
  });

  test.each([
    `fs.writeFile("a.txt", "", { flag: "r+" })`,
    `fs.readFile("a.txt", { flag: "w+" })`,
    `fs.copyFile("in/b.bin", "a.txt", 4)`,
    `fs.readdir(".", "buffer")`,
    `(fs.stat as any)("a.txt", { bigint: true })`,
    `fs.rm("a.txt", { dryRun: true })`,
    `fetch("http://127.0.0.1", { redirect: "manual" })`,
    `new TextDecoder().decode(new Uint8Array(), { stream: true })`,
  ])("%s is refused before any call", async (expression) => {
    const { end, calls } = await run(`${PREFACE} await ${expression}`, withRealTools());
    expect([end.error.message, calls]).toEqual([expect.stringContaining("do not have the option"), []]);
  });

  test("text that is read and written back keeps its encoding", async () => {
    const source = `await fs.writeFile("w", Buffer.from([0x80])); await fs.writeFile("w", await fs.readFile("w", "utf8") + "é", "utf8")
      return new TextDecoder("windows-1252").decode(await fs.readFile("w"))`;
    expect(await valueOf(PREFACE + source, withRealTools())).toBe("€é");
  });

  test("a script of format 1 makes the calls that it made then", async () => {
    const options = withRealTools();
    const source = `await fs.writeFile("k", "x", { mode: 0o600, encoding: "utf8", other: 1 }); await fs.appendFile("k", "y", { flag: "ax" })
      await fs.copyFile("k", "a.txt", 1); await fs.mkdir("d/e", { mode: 0o700 }); await fs.rmdir("k")
      return (await sql({ query: "SELECT x'00ff' AS b, ? AS n, ?", params: [2n ** 60n, JSON.parse("1234567890123456789")] }))[0].b.length`;
    const program = await compile(PREFACE + source, options);
    const { edition: _, ...compiled } = program.compiled as any;
    const { calls, end } = await drive({ ...program, compiled }, options.answer);
    expect(calls.map(({ name, args }) => `${name} ${JSON.stringify(args)}`)).toEqual([
      'write_file {"path":"k","content":"x","overwrite":true}',
      'write_file {"path":"k","content":"y","append":true}',
      'read_file {"path":"k","encoding":"base64"}',
      'write_file {"path":"a.txt","content":"eHk=","encoding":"base64","overwrite":true}',
      'stat {"path":"d/e"}',
      'mkdir {"path":"d/e"}',
      'remove {"path":"k"}',
      `sql {"query":"SELECT x'00ff' AS b, ? AS n, ?","params":["1152921504606846976",1234567890123456800]}`,
    ]);
    expect(end.value).toBe("AP8=".length);
  });

  test("relative paths are the workspace's, and a late failure has its line", async () => {
    const options = withRealTools();
    const source = "import fs from 'fs/promises'\nawait fs.writeFile('out', 'x')\nawait fs.copyFile('a.txt', 'in')";
    expect(await errorOf(source, options)).toMatchObject({ code: "EISDIR", line: 3 });
    expect(readFileSync(join(options.workspace, "out"), "utf8")).toBe("x");
  });
});

test("sql binds bytes and big integers as what they are, and gives blobs that bind again", async () => {
  const source = `const [{ b }] = await sql({ query: "SELECT ? AS b", params: [new Uint8Array([0, 255])] })
    return [b, b[1], await sql({ query: "SELECT quote(:b) AS b, quote(:n) AS n", params: { b, n: 2n ** 60n } })]`;
  expect(await valueOf(source, withRealTools())).toEqual(["AP8=", 255, [{ b: "X'00FF'", n: "1152921504606846976" }]]);
});

describe("fetch, through web_fetch", () => {
  const server = createServer(async (request, response) => {
    if (request.url === "/bytes") return response.writeHead(404).end(Buffer.from([0, 255]));
    const body = Buffer.concat(await request.toArray()).toString();
    response.setHeader("X-Seen", request.method!);
    response.end(JSON.stringify({ body, type: request.headers["content-type"] }));
  });
  const address = () => `http://127.0.0.1:${(server.address() as any).port}`;
  beforeAll(() => new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve)));
  afterAll(() => stopServer(server));

  test("sends and reads text, forms and bytes", async () => {
    const source = `
      const json = await fetch(input, { method: "put", headers: { "Content-Type": "text/x" }, body: "é" })
      const form = await fetch(new URL(input), { method: "POST", body: new URLSearchParams({ a: "b c" }), signal: AbortSignal.timeout(9) })
      const bytes = await fetch(input + "/bytes")
      return [json.headers.get("X-SEEN"), await json.json(), JSON.parse(await form.text()).body, bytes.ok, bytes.status, await bytes.arrayBuffer()]`;
    expect(await valueOf(source, withRealTools(address()))).toEqual([
      "PUT",
      { body: "é", type: "text/x" },
      "a=b+c",
      false,
      404,
      [0, 255],
    ]);
  });

  test("an abort ends the wait", async () => {
    const source = "const c = new AbortController(); const r = fetch(input, { signal: c.signal }); c.abort(); await r";
    expect(await errorOf(source, withRealTools(address()))).toMatchObject({ name: "AbortError" });
  });
});
