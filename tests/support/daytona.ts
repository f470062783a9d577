// A stand-in for Daytona on loopback, with the routes and shapes of its SDK's API clients. Each sandbox is a bubblewrap
// with a disk of its own, so commands really run, and this machine's workspace is not there.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { lstatSync, readlinkSync } from "node:fs";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { keyOf } from "../../core/host/sandboxes/previews/links.ts";
import { createPreviewProxy } from "../../core/host/sandboxes/previews/proxy.ts";
import { connectThrough } from "../../core/host/sandboxes/shell.ts";
import { finalizers, stopServer, tempFolder } from "./basics.ts";

const KEY = "dtn_test_key";
const ENV = { PATH: "/usr/bin:/bin:/usr/sbin", HOME: "/opt" };
/** So that a test need not wait for an idle sandbox. */
const MINUTE_MS = 1500;

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"].flatMap((path) => {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return !stats ? [] : stats.isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind", path, path];
});

async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

class Box {
  readonly disk = tempFolder({ "opt/.keep": "", "tmp/.keep": "" });
  readonly record = { id: "", secret: randomUUID() } as any;
  readonly previews = createPreviewProxy(this.record, (port) => connectThrough(this.enter(), port, ENV));
  readonly previewOrigin = listen(this.previews);
  pid = 0;
  requests = 0;
  lastUse = Date.now();
  dto: any;

  constructor(dto: object) {
    this.dto = dto;
  }

  async start() {
    const isolation = ["--unshare-all", "--uid", "0", "--gid", "0", "--die-with-parent", "--info-fd", "3"];
    const mounts = ["--bind", this.disk, "/", ...SYSTEM, "--dev", "/dev", "--proc", "/proc"];
    const child = spawn("bwrap", [...isolation, ...mounts, "sh", "-c", "echo; exec sleep infinity"], {
      env: ENV,
      stdio: ["ignore", "pipe", "inherit", "pipe"],
    });
    const [info] = await Promise.all([buffer(child.stdio[3] as any), once(child.stdout!, "data")]);
    this.pid = JSON.parse(String(info))["child-pid"];
    this.lastUse = Date.now();
    this.dto.state = "started";
  }

  stop(state = "stopped") {
    if (this.dto.state === "started") process.kill(this.pid, "SIGKILL");
    this.dto.state = state;
  }

  /** With the network on, that is this machine's. */
  enter() {
    const spaces = ["--user", "--mount", "--pid", ...(this.dto.networkBlockAll ? ["--net"] : [])];
    return ["nsenter", `--target=${this.pid}`, ...spaces, "--preserve-credentials"];
  }

  run(args: string[], input: Buffer | string = "") {
    const [program, ...enter] = this.enter();
    return new Promise<{ exitCode: number; stdout: Buffer; stderr: Buffer }>((resolve) => {
      const options = { env: ENV, encoding: "buffer", maxBuffer: 2 ** 30 } as const;
      const child = execFile(program!, [...enter, ...args], options, (_, stdout, stderr) =>
        resolve({ exitCode: child.exitCode ?? -1, stdout, stderr }),
      );
      child.stdin!.on("error", () => {}).end(input);
    });
  }
}

type Reply = [status: number, body: object, contentType?: string];

const refusal = (statusCode: number, message: string): Reply => [statusCode, { statusCode, message }];

async function toolbox(box: Box, route: string, body: Buffer, { headers }: IncomingMessage): Promise<Reply> {
  if (route === "process/execute") {
    const { exitCode, stdout, stderr } = await box.run(["sh"], JSON.parse(String(body)).command);
    return [200, { exitCode, result: `${stdout}${stderr}` }];
  }
  if (route === "files/bulk-upload") {
    const form = await new Response(body, { headers: { "content-type": headers["content-type"]! } }).formData();
    for (let index = 0; form.has(`files[${index}].path`); index++) {
      const bytes = Buffer.from(await (form.get(`files[${index}].file`) as Blob).arrayBuffer());
      const save = ["sh", "-c", 'mkdir -p "${0%/*}" && cat > "$0"', String(form.get(`files[${index}].path`))];
      const { exitCode, stderr } = await box.run(save, bytes);
      if (exitCode !== 0) return refusal(400, String(stderr));
    }
    return [200, {}];
  }
  if (route !== "files/bulk-download") return refusal(404, `No route ${route}`);
  const boundary = randomUUID();
  const parts: (Buffer | string)[] = [];
  for (const path of JSON.parse(String(body)).paths) {
    const { exitCode, stdout, stderr } = await box.run(["cat", path]);
    const name = encodeURIComponent(path).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
    const disposition = `form-data; name="${exitCode ? "error" : "file"}"; filename*=utf-8''${name}`;
    parts.push(`--${boundary}\r\nContent-Disposition: ${disposition}\r\n\r\n`, exitCode ? stderr : stdout, "\r\n");
  }
  const all = Buffer.concat([...parts, `--${boundary}--\r\n`].map((part) => Buffer.from(part)));
  return [200, all, `multipart/form-data; boundary=${boundary}`];
}

export async function serveDaytona() {
  const boxes = new Set<Box>();
  const find = (name = "") => [...boxes].find(({ dto }) => dto.id === name || dto.name === name);
  const remove = (box: Box) => (box.stop("destroyed"), boxes.delete(box), void stopServer(box.previews));

  async function answer(request: IncomingMessage, body: Buffer): Promise<Reply> {
    if (request.headers.authorization !== `Bearer ${KEY}`) return refusal(401, "Invalid credentials");
    const { pathname, searchParams } = new URL(request.url!, origin);
    const [, service, ...rest] = pathname.split("/");
    const [name, ...steps] = service === "toolbox" ? rest : rest.slice(1);
    const route = `${request.method} ${steps.join("/").replace(/\d+/, "N")}`.trim();
    const json = () => JSON.parse(String(body));

    if (!name && route === "POST") {
      if (find(json().name)) return refusal(409, `Sandbox with name ${json().name} already exists`);
      const box = new Box({ ...json(), id: randomUUID(), state: "creating", toolboxProxyUrl: `${origin}/toolbox` });
      boxes.add(box);
      if (json().buildInfo?.dockerfileContent.includes("nosuch"))
        Object.assign(box.dto, { state: "build_failed", errorReason: "pull access denied" });
      else await box.start();
      return [200, box.dto];
    }
    if (!name) {
      const labels = Object.entries(JSON.parse(searchParams.get("labels") ?? "{}"));
      const items = [...boxes]
        .map(({ dto }) => dto)
        .filter((dto) => labels.every(([key, is]) => dto.labels[key] === is));
      return [200, { items, nextCursor: null }];
    }
    const box = find(name);
    if (!box) return refusal(404, `Sandbox with ID or name ${name} not found`);
    if (service === "toolbox") {
      if (box.dto.state !== "started") return refusal(400, "Sandbox is not running");
      box.requests++;
      return toolbox(box, steps.join("/"), body, request).finally(() => (box.requests--, (box.lastUse = Date.now())));
    }
    if (route === "GET ports/N/signed-preview-url") {
      const [port, token] = [Number(steps[1]), keyOf(box.record, Number(steps[1]))];
      return [200, { sandboxId: box.dto.id, port, token, url: `${await box.previewOrigin}/${token}/` }];
    }
    if (route === "POST start") {
      if (box.dto.state !== "stopped") return refusal(409, "Sandbox state change in progress");
      box.dto.state = "starting";
      await box.start();
    } else if (route === "DELETE") remove(box);
    else if (route === "POST network-settings") Object.assign(box.dto, json());
    else if (route === "POST autostop/N") box.dto.autoStopInterval = Number(steps[1]);
    else if (route !== "GET") return refusal(404, `No route ${route}`);
    return [200, box.dto];
  }

  const standIn = {
    find,
    remove,
    names: (owner: string) =>
      [...boxes].filter(({ dto }) => dto.labels["perdure.owner"] === owner).map(({ dto }) => dto.name),
    /** Given each script that has run. For one that it accepts, the connection is cut in place of the answer. */
    losesAnswer: (_script: string): boolean => false,
    env: {} as Record<string, string>,
  };
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const [status, reply, type = "application/json"] = await answer(request, body);
    const script = /^\{"command":"echo (\S+)/.exec(body.toString("latin1", 0, 2 ** 16))?.[1];
    if (script && standIn.losesAnswer(String(Buffer.from(script, "base64")))) return void response.destroy();
    response.writeHead(status, { "content-type": type }).end(Buffer.isBuffer(reply) ? reply : JSON.stringify(reply));
  });
  const origin = await listen(server);
  standIn.env = { DAYTONA_API_KEY: KEY, DAYTONA_API_URL: `${origin}/api`, DAYTONA_TARGET: "eu" };
  const autoStop = setInterval(() => {
    for (const box of boxes) {
      const isIdle = box.requests === 0 && Date.now() - box.lastUse > box.dto.autoStopInterval * MINUTE_MS;
      if (isIdle && box.dto.state === "started" && box.dto.autoStopInterval < 15) box.stop();
    }
  }, 100);
  finalizers.push(() => (clearInterval(autoStop), boxes.forEach(remove), stopServer(server)));
  return standIn;
}
