import type { ServerResponse } from "node:http";
import { expect, test } from "@jest/globals";
import { githubApi } from "../../../activities/tools/web/github.ts";
import { createWebSource } from "../../../activities/tools/web/index.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";
import { serve } from "./support.ts";

const callApi = async (url: string, args: any): Promise<any> =>
  githubApi.run(args, callContext(sessionContext({ env: { GH_TOKEN: "t0ken\n", GITHUB_API_URL: `${url}/api/v3/` } })));
const json = (response: ServerResponse, value: unknown, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));

test("is offered only with a token, and says so", async () => {
  const offer = async (env: Record<string, string>) => createWebSource().offer(sessionContext({ env }));
  expect(await offer({ GITHUB_TOKEN: "" })).toMatchObject({
    tools: [{ path: ["web_fetch"] }],
    missing: [{ name: "github_api", reason: expect.stringContaining("GITHUB_TOKEN") }],
  });
  expect((await offer({ GITHUB_TOKEN: "t" })).tools).toContain(githubApi);
});

test("sends the token and a JSON body to the configured server", async () => {
  const { url, requests } = await serve((response) =>
    json(response, { number: 1 }, 201, { "x-ratelimit-remaining": "9" }),
  );
  const result = await callApi(url, { endpoint: "repos/a/b/issues", method: "POST", body: { title: "x" } });
  await callApi(url, { endpoint: "/graphql", method: "POST", body: {} });
  expect(result).toEqual({ status: 201, data: { number: 1 }, next: null, rate_limit_remaining: 9 });
  expect(requests).toMatchObject([
    { url: "/api/v3/repos/a/b/issues", body: '{"title":"x"}', headers: { authorization: "Bearer t0ken" } },
    { url: "/api/graphql" },
  ]);
});

test.each([
  ["lists", (items: number[]) => items],
  ["searches", (items: number[]) => ({ total_count: 3, items })],
])("joins the pages of %s, and says where to go on", async (_, wrap) => {
  const { url } = await serve((response, request) => {
    const page = Number(request.url?.split("page=")[1] ?? 1);
    const link = `<${url}/x?page=1>; rel="first", <${url}/x?page=${page + 1}>; rel="next"`;
    json(response, wrap([page]), 200, page < 3 ? { link } : {});
  });
  const { data, next } = await callApi(url, { endpoint: "/x", max_pages: 2 });
  expect(data).toEqual(wrap([1, 2]));
  expect(await callApi(url, { endpoint: next, max_pages: 9 })).toMatchObject({ data: wrap([3]), next: null });
});

test("the token goes to no other server", async () => {
  const other = await serve((response) => response.end());
  const { url } = await serve((response) => json(response, [], 200, { link: `<${other.url}>; rel="next"` }));
  await expect(callApi(url, { endpoint: other.url })).rejects.toThrow("not GitHub's API");
  await expect(callApi(url, { endpoint: "/x", max_pages: 2 })).rejects.toThrow("not GitHub's API");
  expect(other.requests).toEqual([]);
});

const usedUp = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${Math.round(Date.now() / 1000) + 3000}` };

test.each([
  [404, {}, { name: "ToolError", code: 404, message: "GitHub answered 404: No" }],
  [403, {}, { name: "ToolError", code: 403 }],
  [429, { "retry-after": "2" }, { name: "TransientError", beforeEffect: true, retryAfterMs: 2000 }],
  [403, usedUp, { name: "ToolError", message: expect.stringMatching(/rate limit ends in \d{4} s/) }],
  [502, {}, { name: "TransientError", beforeEffect: false }],
])("status %d with %j", async (status, headers, error) => {
  const { url } = await serve((response) => json(response, { message: "No" }, status, headers));
  await expect(callApi(url, { endpoint: "/x" })).rejects.toMatchObject(error);
});
