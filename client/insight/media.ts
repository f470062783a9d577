import { UsageError } from "../../core/errors.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Session } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { MediaBlock } from "../../core/transcript.ts";
import { wholeLog } from "../history/inherited.ts";

export interface ScriptMedia extends Pick<MediaBlock, "type" | "mediaType"> {
  /** In base64. */
  data: string;
}

/** @internal */
export async function readMedia(store: Store, session: Session, scriptId: string): Promise<ScriptMedia[]> {
  for await (const event of wholeLog(store, session)) {
    if (event.type !== "tool_result" || event.id !== scriptId) continue;
    const read = async ({ type, mediaType, hash }: MediaBlock): Promise<ScriptMedia> => ({
      type,
      mediaType,
      data: await store.records.get<string>(hash),
    });
    return Promise.all((event.media ?? []).map(read));
  }
  throw new UsageError(
    `The session ${session.id} has no finished script "${oneLine(String(scriptId))}". Give the id of one of its tool_result events.`,
  );
}
