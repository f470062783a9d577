import { createHash, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { plainHttpServer } from "./servers.ts";

/** An MCP server behind OAuth, which is its own authorization server. Each refresh token works once. */
export async function oauthServer() {
  const state = {
    access: "",
    refresh: "",
    challenge: "",
    refreshes: 0,
    approves: true,
    down: false,
    clientId: "",
    scope: "",
    needs: "",
    grants: 0,
  };
  const server = await plainHttpServer(async (request, response) => {
    const origin = `http://${request.headers.host}`;
    const { pathname, searchParams: query } = new URL(request.url!, origin);
    const json = (body: object, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    switch (pathname) {
      case "/about":
        return json({ resource: `${origin}/mcp`, authorization_servers: [origin] });
      case "/.well-known/oauth-authorization-server":
        return json({
          issuer: origin,
          authorization_endpoint: `${origin}/authorize`,
          token_endpoint: `${origin}/token`,
          registration_endpoint: `${origin}/register`,
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"],
        });
      case "/register":
        return json({ ...JSON.parse(await text(request)), client_id: "registered" }, 201);
      case "/authorize": {
        state.challenge = query.get("code_challenge")!;
        state.scope = query.get("scope") ?? "";
        state.clientId = query.get("client_id")!;
        const outcome = state.approves ? "code=granted" : "error=access_denied";
        const location = `${query.get("redirect_uri")}?${outcome}&state=${query.get("state")}`;
        return response.writeHead(302, { location }).end();
      }
      case "/token": {
        if (state.down) return response.writeHead(503).end();
        const form = new URLSearchParams(await text(request));
        if (form.get("grant_type") === "client_credentials") {
          if (request.headers.authorization !== `Basic ${btoa("robot:open-sesame")}`)
            return json({ error: "invalid_client" }, 401);
          Object.assign(state, { access: randomUUID(), scope: form.get("scope") ?? "", grants: state.grants + 1 });
          return json({ access_token: state.access, token_type: "Bearer" });
        }
        const proof = createHash("sha256")
          .update(form.get("code_verifier") ?? "")
          .digest("base64url");
        const refreshing = form.get("grant_type") === "refresh_token";
        const valid = refreshing ? form.get("refresh_token") === state.refresh : proof === state.challenge;
        if (!valid || form.get("resource") !== `${origin}/mcp`) return json({ error: "invalid_grant" }, 400);
        Object.assign(state, { access: randomUUID(), refresh: randomUUID(), refreshes: state.refreshes + +refreshing });
        return json({ access_token: state.access, refresh_token: state.refresh, token_type: "Bearer" });
      }
      default:
        if (state.access && request.headers.authorization === `Bearer ${state.access}`) {
          if (state.scope.includes(state.needs)) return undefined;
          return response
            .writeHead(403, { "www-authenticate": `Bearer error="insufficient_scope", scope="${state.needs}"` })
            .end();
        }
        return response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/about"` }).end();
    }
  });
  return { ...server, state };
}
