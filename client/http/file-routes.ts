import { basename } from "node:path";
import { z } from "zod";
import type { HostOptions } from "../index.ts";
import { limitedBody } from "./body.ts";
import type { ServerContext } from "./context.ts";
import { HttpError } from "./errors.ts";
import { isOperator, placeOf, sessionFor } from "./reach.ts";
import { fileListReply, fileReply } from "./replies.ts";
import type { Caller } from "./sign-in.ts";

const MAX_UPLOAD_MEGABYTES = 200;
const FILE = "/files/:path{.+}";

const inWorkspace = z.strictObject({
  sessionId: z.string().optional().describe("Uses this session's workspace and policy. Default: a new session's."),
});

function streamOf(content: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  const pieces = content[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await pieces.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}

/** A model may have written the file, so no browser is to show or run it on the page's origin. */
function downloadHeaders(path: string, bytes: number): Record<string, string> {
  const name = basename(path);
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  return {
    "Content-Type": "application/octet-stream",
    "Content-Length": String(bytes),
    "Content-Disposition": `attachment; filename="${name.replace(/[^\w. -]/g, "_")}"; filename*=UTF-8''${encoded}`,
    "Content-Security-Policy": "sandbox; default-src 'none'",
  };
}

export function addFileRoutes(context: ServerContext): void {
  const { api, perdure, options } = context;

  const hostFor = async (caller: Caller, { sessionId }: z.output<typeof inWorkspace>): Promise<HostOptions> => {
    const place = placeOf(context, caller);
    if (sessionId === undefined) return place;
    const { workspace } = await sessionFor(context, caller, sessionId);
    // A program may have started a user's session anywhere, such as in the server's own folder. Another server may
    // keep the users' folders elsewhere, but gives them the same names.
    if (!isOperator(caller) && basename(workspace) !== basename(place.workspace ?? ""))
      throw new HttpError(403, "That session does not work in your workspace, so its files are not served.");
    return { sessionId, settings: { policy: (await perdure.outlook(options)).settings.policy } };
  };

  api.route(
    {
      name: "listFiles",
      method: "get",
      path: "/files",
      summary: "List the workspace's files, the most recently changed first",
      access: "user",
      query: inWorkspace.extend({ folder: z.string().optional().describe("Only those under this one.") }),
      returns: fileListReply,
    },
    async ({ query, caller }) => perdure.listFiles(query.folder, await hostFor(caller, query)),
  );

  api.route(
    {
      name: "download",
      method: "get",
      path: FILE,
      summary: "Download a file",
      access: "user",
      query: inWorkspace,
      bytes: "answer",
    },
    async ({ params: { path = "" }, query, caller, http }) => {
      const { bytes, content } = await perdure.download(path, await hostFor(caller, query));
      return http.body(streamOf(content), 200, downloadHeaders(path, bytes));
    },
  );

  api.route(
    {
      name: "upload",
      method: "put",
      path: FILE,
      summary: "Put a file in the workspace, in place of any with this path",
      access: "user",
      query: inWorkspace,
      bytes: "body",
      returns: fileReply,
    },
    async ({ params: { path = "" }, query, caller, http: { req } }) => {
      if (req.header("content-type")?.startsWith("multipart/form-data"))
        throw new HttpError(400, "The body is a form. Send the file's own bytes, as curl -T does.");
      return perdure.upload(path, limitedBody(req.raw, MAX_UPLOAD_MEGABYTES), await hostFor(caller, query));
    },
  );

  api.route(
    {
      name: "removeFile",
      method: "delete",
      path: FILE,
      summary: "Remove a file",
      access: "user",
      query: inWorkspace,
      returns: fileReply,
    },
    async ({ params: { path = "" }, query, caller }) => perdure.removeFile(path, await hostFor(caller, query)),
  );
}
