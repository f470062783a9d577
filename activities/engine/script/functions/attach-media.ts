import { z } from "zod";
import { isJsonObject, type Json } from "../../../../core/json.ts";
import type { ScriptRun } from "../../../../core/session.ts";
import type { MediaBlock } from "../../../../core/transcript.ts";
import { HANDLE_PREFIX, type StoredMedia } from "../../calls/media.ts";
import { ToolError } from "../../tool.ts";
import type { Step } from "../../step/step.ts";
import type { Handler } from "./handler.ts";

const MAX_ATTACHMENTS = 20;

const handle = z.union([z.string(), z.object({ media: z.string() })]);
const handles = z.union([handle, z.array(handle)]);
const storedMedia = z.object({ mediaType: z.string(), content: z.string() }) satisfies z.ZodType<StoredMedia>;

async function blockOf(step: Step, given: z.output<typeof handle>): Promise<MediaBlock> {
  const id = typeof given === "string" ? given : given.media;
  const record = id.startsWith(HANDLE_PREFIX)
    ? await step.services.store.records.find(id.slice(HANDLE_PREFIX.length))
    : undefined;
  const media = storedMedia.safeParse(record && JSON.parse(record.body)).data;
  if (!media) throw new ToolError("that is not a media handle. Pass one exactly as a function returned it.");
  const [type] = media.mediaType.split("/");
  if (type !== "image" && type !== "audio")
    throw new ToolError(`only images and audio can be attached, and this is ${media.mediaType}.`);
  return { type, mediaType: media.mediaType, hash: media.content };
}

/** The images and sounds in a result, which a model that made the call directly expects to see. */
export async function mediaIn(step: Step, value: Json): Promise<MediaBlock[]> {
  const found = [handles.safeParse(isJsonObject(value) ? value.media : undefined).data ?? []].flat();
  const blocks = await Promise.allSettled(found.slice(0, MAX_ATTACHMENTS).map((one) => blockOf(step, one)));
  return blocks.flatMap((block) => (block.status === "fulfilled" ? [block.value] : []));
}

/** False if the script has no room for it. */
function attach(run: ScriptRun, block: MediaBlock): boolean {
  if (run.attachments.some(({ hash }) => hash === block.hash)) return true;
  return run.attachments.length < MAX_ATTACHMENTS && run.attachments.push(block) > 0;
}

/** For the result of a tool that shows the model its media unasked. */
export async function showMedia(step: Step, run: ScriptRun, value: Json): Promise<void> {
  const note = `One script shows up to ${MAX_ATTACHMENTS} images, so the later ones were left out. View them in the next.`;
  for (const block of await mediaIn(step, value))
    if (!attach(run, block) && !run.notes.includes(note)) run.notes.push(note);
}

export const attachMedia: Handler<"attach_media"> = async ({ media }, { step, run }) => {
  const parsed = handles.safeParse(media);
  for (const one of parsed.success ? [parsed.data].flat() : [""]) {
    if (!attach(run, await blockOf(step, one)))
      throw new ToolError(`one script can attach up to ${MAX_ATTACHMENTS} media.`);
  }
  return null;
};
