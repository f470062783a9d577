import crypto from "node:crypto";

/** From 20.12 on, Node can hash in one call, which costs a short text a quarter of what a `Hash` object does. */
export function sha256(data: string | Uint8Array, encoding: "hex" | "base64url" = "hex"): string {
  return crypto.hash?.("sha256", data, encoding) ?? crypto.createHash("sha256").update(data).digest(encoding);
}
