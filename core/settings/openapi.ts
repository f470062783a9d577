import { z } from "zod";
import { callLimitFields } from "./limits.ts";
import { squash } from "./spelling.ts";

const word = z.string().trim().min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()], "Expected text").transform(String);
const address = word.regex(/^(https?:\/\/|\$\{)/i, "Must start with http:// or https://");

const api = z.strictObject({
  /** The document: a file or a URL. */
  spec: word,
  base_url: address.optional(),
  headers: z.record(z.string(), scalar).default({}),
  query: z.record(z.string(), scalar).default({}),
  oauth: z
    .strictObject({
      grant: z.enum(["client_credentials"]).optional(),
      token_url: address.optional(),
      client_id: scalar,
      client_secret: scalar,
      scope: word.optional(),
      audience: word.optional(),
    })
    .optional(),
  /** Patterns over the names of operations. */
  tools: z.array(word).optional(),
  ...callLimitFields,
  timeout_seconds: z.number().positive().max(86_400).default(60),
});

export type ApiSettings = z.output<typeof api>;

export const openApiSettings = {
  openapi: z
    .record(z.string(), api)
    // A rule about `api.shop` would cover an API named `shop.admin` too.
    .refine((apis) => Object.keys(apis).every((name) => /^[^.]+$/.test(name)), "Give each API a name without a dot")
    .default({}),
};

export function isWebAddress(spec: string): boolean {
  return /^https?:\/\//i.test(spec);
}

/** Whether these keys lead to one of an API's headers, query parameters or credentials, which are text. */
export function isApiText(keys: readonly string[]): boolean {
  return squash(keys[0] ?? "") === "openapi" && keys.length === 4 && squash(keys[2]!) !== "ratelimit";
}
