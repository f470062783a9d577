import type { Json } from "../../../core/json.ts";
import { type ApiDocument, resolve } from "./document.ts";
import type { Content } from "./endpoints.ts";
import { isFileSchema } from "./schemas.ts";

export type MediaKind = "json" | "form" | "multipart" | "text" | "bytes";

export function kindOf(mediaType: string): MediaKind {
  const type = mediaType.split(";")[0]!.trim().toLowerCase();
  if (/[/+]json$/.test(type)) return "json";
  if (type === "application/x-www-form-urlencoded") return "form";
  if (type.startsWith("multipart/")) return "multipart";
  const isText = /^text\/|[/+-](xml|yaml|ndjson|jsonl|json-seq|javascript|graphql|sql|jwt)$/.test(type);
  return isText || /charset=/i.test(mediaType) ? "text" : "bytes";
}

interface Media {
  kind: MediaKind;
  type: string;
  schema: Json | undefined;
}

/** Of the media types that a body can have, the one whose kind comes first in `order`. */
export function preferredMedia(document: ApiDocument, content: Content, order: MediaKind[]): Media | undefined {
  const all = Object.entries(content).map(([type, media]): Media => {
    const schema = media?.schema;
    const kind = kindOf(type);
    if (kind !== "json" && type !== "*/*") return { kind, type, schema };
    // Generators write these two types by default, whatever the schema holds.
    return { kind: isFileSchema(resolve(document, schema)) ? "bytes" : "json", type, schema };
  });
  // A vendor's own kind of JSON often has another meaning, as a patch does.
  const rank = ({ kind, type }: Media): number => order.indexOf(kind) * 2 + Number(type !== "application/json");
  return all.sort((a, b) => rank(a) - rank(b))[0];
}
