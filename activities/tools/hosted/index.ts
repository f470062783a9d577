// The file tools on a hosted workspace. Each runs as it is, on a copy of the files that it names. What a writing tool did
// to the copy is then done in the sandbox.
import { readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { UnavailableError } from "../../../core/errors.ts";
import { upToLastAscii } from "../../../core/host/files/encoding.ts";
import { readPartInGuest } from "../../../core/host/sandboxes/guest/files.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { type Subject, toolName } from "../../../core/tools.ts";
import { type CallContext, type SessionContext, type Tool, TransientError } from "../../engine/tool.ts";
import { uniqueName } from "../files/once.ts";
import { lookUp } from "../files/overlay.ts";
import { absolute, scratchName } from "../files/paths.ts";
import { writers } from "../files/replace.ts";
import type { SearchingCall } from "../files/search.ts";
import { MAX_FILE_BYTES, PIECE_BYTES } from "../files/text.ts";
import { changeOnce, interruptChange, type PlannedChange } from "./change.ts";
import { Copy, isFile, moveOverlay, pathsDownTo } from "./copy.ts";
import { fetchForSearch } from "./search.ts";

const PATH_ARGUMENTS = ["path", "from", "to"];
const READS_CONTENT = new Set(["read_file", "view_image", "write_file", "edit_file"]);

/** From a call's inspection, for the methods that follow it and cannot wait for the sandbox. */
const inspected = new WeakMap<JsonObject, Copy>();

function pathsIn(args: JsonObject, session: SessionContext): string[] {
  const named = PATH_ARGUMENTS.map((key) => args[key]).filter((path) => typeof path === "string");
  return (named.length > 0 ? named : ["."]).map((path) => absolute(path, session));
}

/** The copy that the tool `name` needs to run. To be inspected, it needs the named entries alone. */
async function copyFor(name: string, args: JsonObject, session: SessionContext, toRun: boolean): Promise<Copy> {
  const copy = await Copy.of(session);
  const named = pathsIn(args, session);
  const moved = named.map((path) => lookUp(session.overlay, path)).flatMap((each) => ("from" in each ? each.from : []));
  const paths = [...new Set([...named, ...moved])];
  const isDeep = name === "move" || args.recursive === true;
  const depth = !toRun ? 0 : isDeep ? Infinity : ["list_directory", "remove"].includes(name) ? 1 : 0;
  await copy.fetch(
    [session.workspace, session.scratch]
      .map((path) => ({ path, depth: 0 }))
      .concat(paths.map((path) => ({ path, depth }))),
  );
  if (!toRun) return copy;
  // The error for a missing path names a neighbour that looks like it.
  const gaps = paths.flatMap((path) => pathsDownTo(copy.follow(path)).find((each) => !copy.entries.has(each)) ?? []);
  if (name !== "write_file") await copy.fetch(gaps.map((gap) => ({ path: dirname(gap), depth: 1 })));
  if (!READS_CONTENT.has(name)) return copy;
  for (const entry of paths.flatMap((path) => copy.entries.get(copy.follow(path)) ?? []).filter(isFile)) {
    if (args.append && entry.size > PIECE_BYTES) {
      // Its start is enough to tell its encoding.
      copy.put(entry.path, upToLastAscii(await readPartInGuest(copy.guest, entry.path, 0, PIECE_BYTES)));
    } else if (entry.size <= MAX_FILE_BYTES || args.start_line || args.end_line) await copy.fillNamed(entry.path);
  }
  return copy;
}

/** Paths from the workspace stay as they are written, since errors quote them. */
function argumentsIn(copy: Copy, name: string, args: JsonObject, session: SessionContext): JsonObject {
  const move = (path: string): string =>
    isAbsolute(path) || /^~(\/|$)/.test(path) || path.split("/").includes("..")
      ? copy.local(absolute(path, session)) + (path.endsWith("/") ? "/" : "")
      : path;
  const keys = [...PATH_ARGUMENTS, ...(name === "glob" && /^~?\//.test(String(args.pattern)) ? ["pattern"] : [])];
  return {
    ...args,
    ...Object.fromEntries(keys.flatMap((key) => (typeof args[key] === "string" ? [[key, move(args[key])]] : []))),
  };
}

/** Runs `work` on the copy, clears that, and takes its folder out of any error. A promise is waited for. */
function inCopy<Result>(copy: Copy, work: () => Result): Result {
  const fail = (error: unknown): never => {
    if (error instanceof Error) error.message = error.message.replaceAll(copy.root, "");
    copy.clear();
    throw error;
  };
  const finish = <Value>(value: Value): Value => (copy.clear(), value);
  try {
    const result = work();
    return result instanceof Promise ? (result.then(finish, fail) as Result) : finish(result);
  } catch (error) {
    return fail(error);
  }
}

/** `paths` are the call's subjects, in the guest. The tool has run on the copy. */
function changeOf(name: string, args: JsonObject, copy: Copy, paths: string[]): Omit<PlannedChange, "value"> {
  const [path = ""] = paths;
  if (name === "move") return { change: { kind: "move", path, to: paths.at(-1) as string } };
  if (name === "remove") return { change: { kind: "remove", path, recursive: args.recursive === true } };
  const { mode } = statSync(copy.local(path));
  if (name === "mkdir" || name === "chmod") return { change: { kind: name, path, mode } };
  const content = readFileSync(copy.local(path));
  if (args.append)
    return { change: { kind: "append", path, mode }, content: content.subarray(copy.contents.get(path)?.length) };
  const [over, temporary] = [copy.entries.get(path)?.version ?? "", join(dirname(path), scratchName(uniqueName()))];
  return { change: { kind: "write", path, temporary, bytes: content.length, mode, over }, content };
}

export function onHostedWorkspace(tool: Tool): Tool {
  const name = toolName(tool);
  const { preview, contentBefore, rehearse } = tool;
  const writes = tool.effects.includes("write");
  const view = <Session extends SessionContext>(
    copy: Copy,
    args: JsonObject,
    session: Session,
  ): [JsonObject, Session] => [argumentsIn(copy, name, args, session), copy.sessionOf(session)];
  /** Skills are files of this machine. */
  const isLocal = (args: JsonObject, session: SessionContext): boolean =>
    !writes && pathsIn(args, session).every((path) => session.readable?.some((folder) => isInside(path, folder)));

  async function subjectsOf(copy: Copy, args: JsonObject, session: SessionContext): Promise<Subject[]> {
    const { subjects = [] } = (await tool.inspect?.(...view(copy, args, session))) ?? {};
    return subjects.map((each) => (each.kind === "path" ? { ...each, path: copy.inGuest(each.path) } : each));
  }

  async function read(args: JsonObject, call: CallContext): Promise<Json> {
    const copy = await copyFor(name, args, call, true);
    const searching: SearchingCall = { ...call, beforeSearch: (search) => fetchForSearch(copy, search, call.signal) };
    return inCopy(copy, async () => {
      const value = await tool.run(...view(copy, args, searching));
      return typeof value === "string" ? value : JSON.parse(JSON.stringify(value).replaceAll(copy.root, ""));
    });
  }

  async function plan(args: JsonObject, call: CallContext): Promise<PlannedChange> {
    const copy = await copyFor(name, args, call, true);
    return inCopy(copy, async () => {
      const paths = (await subjectsOf(copy, args, call)).flatMap((each) => ("path" in each ? each.path : []));
      const value = await tool.run(
        ...view(copy, args, { ...call, claim: { note: undefined, update: async () => {} } }),
      );
      return { ...changeOf(name, args, copy, paths), value };
    });
  }

  async function write(args: JsonObject, call: CallContext): Promise<Json> {
    const { guest } = await Copy.of(call);
    const change = (): Promise<Json> => changeOnce(call, guest, String(args.path ?? args.from), () => plan(args, call));
    return writers.take(`${call.rootId} ${pathsIn(args, call)}`, call.signal, change);
  }

  return {
    ...tool,
    timeoutMs: 0,
    async inspect(args, session) {
      if (isLocal(args, session)) return (await tool.inspect?.(args, session)) ?? {};
      const copy = await copyFor(name, args, session, contentBefore !== undefined);
      inspected.set(args, copy);
      return { subjects: await inCopy(copy, () => subjectsOf(copy, args, session)) };
    },
    async run(args, call) {
      if (isLocal(args, call)) return tool.run(args, call);
      return (writes ? write : read)(args, call).catch((error: unknown) => {
        if (!(error instanceof UnavailableError)) throw error;
        throw new TransientError(error.message, { beforeEffect: call.claim.note === undefined });
      });
    },
    interrupt: writes ? async (_, call) => interruptChange(call, (await Copy.of(call)).guest) : undefined,
    preview:
      preview &&
      (async (args, session): Promise<string> => {
        const copy = await copyFor(name, args, session, true);
        return inCopy(copy, async () => (await preview(...view(copy, args, session))).replaceAll(copy.root, ""));
      }),
    contentBefore:
      contentBefore &&
      ((args, session): string | undefined => {
        const copy = inspected.get(args) as Copy;
        return inCopy(copy, () => contentBefore(...view(copy, args, session)));
      }),
    rehearse:
      rehearse &&
      ((args, session, unknown): Json => {
        const copy = inspected.get(args);
        if (!copy) return null;
        return inCopy(copy, () => {
          const [moved, place] = view(copy, args, session);
          const value = rehearse(moved, place, unknown);
          session.overlay.clear();
          for (const [path, change] of moveOverlay(place.overlay, (local) => copy.inGuest(local)))
            session.overlay.set(path, change);
          return value;
        });
      }),
  };
}
