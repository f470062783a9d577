import type { Store } from "../../../core/host/store/index.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import type { Hash } from "../../../core/json.ts";
import type { MediaHandle } from "../../../core/tools.ts";

/** What a handle names. `content` is the record of the bytes, in base64. */
export interface StoredMedia {
  mediaType: string;
  content: Hash;
}

export const HANDLE_PREFIX = "media:";

/** A handle is an address of content, so it means the same after any restart. */
export async function saveMedia(
  store: Store,
  sessionId: string,
  bytes: Uint8Array,
  mediaType: string,
): Promise<MediaHandle> {
  const content = recordOf(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64"));
  const media = recordOf({ mediaType, content: content.hash } satisfies StoredMedia);
  await store.records.put(sessionId, [content, media]);
  return { media: HANDLE_PREFIX + media.hash, mime_type: mediaType, bytes: bytes.length };
}
