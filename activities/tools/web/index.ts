import type { Offer, ToolSource } from "../../engine/tool.ts";
import { githubApi, githubToken } from "./github.ts";
import { webFetch } from "./web-fetch.ts";

export function createWebSource(): ToolSource {
  return {
    offer({ env }): Offer {
      if (githubToken(env)) return { tools: [webFetch, githubApi] };
      return {
        tools: [webFetch],
        missing: [{ name: "github_api", reason: "No token was found. Set GITHUB_TOKEN or GH_TOKEN." }],
      };
    },
  };
}
