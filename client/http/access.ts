import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { createOnce } from "../../core/host/files/create-once.ts";
import { type Environment, homeOf, makePrivateFolder } from "../../core/host/paths.ts";
import { readUserText } from "../../core/host/files/text-file.ts";
import { foreignHeader, hostName } from "../same-site.ts";
import { oneLine } from "../../core/text.ts";
import { HttpError } from "./errors.ts";

/** `file` is set when the token was generated. It is kept, so that clients outlast a restart of the server. */
export function loadToken(env: Environment): { token: string; file?: string } {
  if (env.PERDURE_TOKEN?.trim()) return { token: usable(env.PERDURE_TOKEN, "PERDURE_TOKEN") };
  const file = join(makePrivateFolder(homeOf(env)), "token");
  createOnce(file, `${randomBytes(32).toString("base64url")}\n`);
  chmodSync(file, 0o600);
  return { token: usable(readUserText(file, "token file"), file), file };
}

function usable(text: string, source: string): string {
  if (/^[!-~]+$/.test(text.trim())) return text.trim();
  throw new UsageError(
    `${source} must hold one word of printable ASCII, to fit in a header. Correct it, or remove it to have a token generated.`,
  );
}

export function bearerOf(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization ?? "")?.[1];
}

export function isToken(authorization: string | undefined, token: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const given = bearerOf(authorization);
  return given !== undefined && timingSafeEqual(digest(given), digest(token));
}

export function checkToken(authorization: string | undefined, token: string): void {
  if (isToken(authorization, token)) return;
  throw new HttpError(
    401,
    `The token is ${bearerOf(authorization) === undefined ? "missing" : "wrong"}. Send "Authorization: Bearer TOKEN", with PERDURE_TOKEN or the token that "perdure serve" printed.`,
  );
}

/** Keeps other sites' pages out. Without `names`, any Host will do. */
export function checkSite(host: string, origin: string | undefined, names?: readonly string[]): void {
  const foreign = foreignHeader(host, origin, names ?? [hostName(host) ?? ""]);
  if (!foreign) return;
  throw new HttpError(
    403,
    foreign === "Host"
      ? `The Host "${oneLine(host)}" is not served. Use the server's address, or start it with --allow-host NAME.`
      : `The Origin "${oneLine(origin ?? "")}" is not this server's. Only its own pages may call it, and sites that are named with --allow-origin.`,
  );
}
