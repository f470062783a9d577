import { createOpenApiSource } from "../../../activities/tools/openapi/index.ts";
import { validateArguments } from "../../../activities/engine/validation.ts";
import { tempFolder } from "../../support/basics.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";

export const documentOf = (paths, rest = {}) => ({
  openapi: "3.0.3",
  info: { title: "T", version: "1" },
  paths,
  ...rest,
});
/** For sessions that are in no store. */
export const newSource = () => createOpenApiSource({ copies: { async keep() {}, async find() {} } } as any);
export const json = (schema) => ({ content: { "application/json": { schema } } });

export function answer(response, body: unknown, status = 200, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** Offers the API `shop`. Without `spec`, the document is a file in the workspace, beside `files`. */
export async function offer(document, settings = {}, { files = {}, source = newSource(), ...context }: any = {}) {
  const workspace = tempFolder({ "api/spec.json": JSON.stringify(document), ...files });
  const openapi = { shop: { spec: "api/spec.json", ...settings } };
  const session = sessionContext({ workspace, env: {}, ...context, settings: { openapi } });
  const { tools, missing = [] } = await source.offer(session);
  const tool = (name: string) => tools.find(({ path }) => path[2] === name)!;
  return {
    session,
    tools,
    missing,
    tool,
    names: tools.map(({ path }) => path[2]),
    async call(name: string, args = {}, options = {}) {
      const problem = await validateArguments(tool(name).input, args);
      if (problem) throw new Error(problem);
      return tool(name).run(args, callContext(session, options));
    },
  };
}
