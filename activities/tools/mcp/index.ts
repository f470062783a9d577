import { messageOf } from "../../../core/errors.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import type { Offer, SessionContext, ToolSource } from "../../engine/tool.ts";
import type { Listing } from "./listing.ts";
import { Pool } from "./pool.ts";
import { promptCommands } from "./prompts.ts";
import { resourceTools } from "./resources.ts";
import { offerTools, type ServerOffer } from "./tools.ts";

/** The tools of a session's MCP servers. The SDK is loaded with the first connection. */
export function createMcpSource(): ToolSource {
  const pool = new Pool();
  // An unchanged listing gives the same tools, so that whatever is cached by tool stays valid.
  const offers = new WeakMap<Listing, { settings: string; offer: ServerOffer }>();

  async function offerServer(name: string, settings: McpServer, session: SessionContext): Promise<ServerOffer> {
    try {
      const listing = await pool.list(name, settings, session);
      const known = offers.get(listing);
      if (known?.settings === JSON.stringify(settings)) return known.offer;
      const offer = offerTools(pool, name, settings, listing);
      if (listing.isPerdure) offer.missing.push({ name: `mcp.${name}`, reason: "it is Perdure itself" });
      offers.set(listing, { settings: JSON.stringify(settings), offer });
      return offer;
    } catch (error) {
      const reason = messageOf(error);
      session.log.warn({ server: name, reason }, "An MCP server is unavailable");
      return {
        tools: [],
        missing: [{ name: `mcp.${name}`, reason, broken: true }],
        instructions: [],
        hasResources: false,
        hasPrompts: false,
      };
    }
  }

  return {
    async offer(session): Promise<Offer> {
      const servers = Object.entries(session.settings.mcp_servers).filter(([, settings]) => settings.enabled);
      const offered = await Promise.all(servers.map(([name, settings]) => offerServer(name, settings, session)));
      const withResources = servers.filter((_, index) => offered[index]?.hasResources);
      const withPrompts = servers.filter((_, index) => offered[index]?.hasPrompts);
      const readers = withResources.length > 0 ? resourceTools(pool, withResources) : [];
      return {
        tools: [...offered.flatMap(({ tools }) => tools), ...readers],
        missing: offered.flatMap(({ missing }) => missing),
        instructions: offered.flatMap(({ instructions }) => instructions),
        commands: async () =>
          (await Promise.all(withPrompts.map((each) => promptCommands(pool, each, session)))).flat(),
      };
    },
    close: () => pool.close(),
  };
}
