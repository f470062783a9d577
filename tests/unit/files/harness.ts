import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { fileTools } from "../../../activities/tools/files/index.ts";
import { tempFolder } from "../../support/basics.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";

export const toolNamed = (name: string) => fileTools.find((tool) => tool.path[0] === name)!;

export function workspaceWith(files: Record<string, string | Uint8Array> = {}, settings = {}) {
  const session = sessionContext({ workspace: tempFolder(files), settings });
  const at = (path: string) => join(session.workspace, path);
  return {
    session,
    at,
    bytes: (path: string) => readFileSync(at(path)),
    tree: () => treeOf(session.workspace),
    // Through JSON, as in the product: values from a thread belong to another realm.
    call: async (name: string, args: any, options = {}): Promise<any> =>
      JSON.parse(JSON.stringify(await toolNamed(name).run(args, callContext(session, options)))),
  };
}

/** Every entry below a folder, hidden ones too, with its content. */
function treeOf(folder: string, prefix = ""): Record<string, string> {
  const tree: Record<string, string> = {};
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const [path, name] = [join(folder, entry.name), prefix + entry.name];
    if (entry.isDirectory()) Object.assign(tree, { [`${name}/`]: "" }, treeOf(path, `${name}/`));
    else tree[name] = entry.isSymbolicLink() ? `-> ${readlinkSync(path)}` : readFileSync(path, "utf8");
  }
  return tree;
}
