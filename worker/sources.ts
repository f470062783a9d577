import { createSlashSource } from "../activities/commands/slash.ts";
import { cpythonTools } from "../activities/tools/cpython/index.ts";
import { createExtensionSource } from "../activities/tools/extensions/index.ts";
import { createMcpSource } from "../activities/tools/mcp/index.ts";
import { createOpenApiSource } from "../activities/tools/openapi/index.ts";
import { createProcessSource } from "../activities/tools/processes/index.ts";
import type { Toolbox } from "../activities/engine/toolbox/toolbox.ts";
import { fileTools } from "../activities/tools/files/index.ts";
import { guidanceSource } from "../activities/tools/guidance/index.ts";
import { onHostedWorkspace } from "../activities/tools/hosted/index.ts";
import { hasHostedWorkspace } from "../activities/tools/processes/session-sandbox.ts";
import { localTools } from "../activities/planner/tools/index.ts";
import { createManifestSource } from "../activities/tools/manifests/index.ts";
import { createSqlSource } from "../activities/tools/sql/index.ts";
import type { ToolSource } from "../activities/engine/tool.ts";
import { createWebSource } from "../activities/tools/web/index.ts";
import type { Store } from "../core/host/store/index.ts";
import type { Session } from "../core/session.ts";

/** Where every worker's tools come from. Of two tools with one name, the earlier source's is kept. */
export function createSources(store: Store, toolboxOf: (session: Session) => Promise<Toolbox>): ToolSource[] {
  return [
    { offer: (session) => ({ tools: hasHostedWorkspace(session) ? fileTools.map(onHostedWorkspace) : fileTools }) },
    createProcessSource(),
    { offer: () => ({ tools: cpythonTools }) },
    createSqlSource(),
    createWebSource(),
    { offer: () => ({ tools: localTools }) },
    createSlashSource(store, toolboxOf),
    createManifestSource(),
    createExtensionSource(),
    guidanceSource,
    createMcpSource(),
    createOpenApiSource(store),
  ];
}
