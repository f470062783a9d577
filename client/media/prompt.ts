import { z } from "zod";

export type PromptBlock =
  | { type: "text"; text: string }
  /** An http(s) URL or a data URI. */
  | { type: "image_url"; image_url: string | { url: string; detail?: "low" | "high" | "auto" } }
  /** A sound, or a PDF. `data` is base64 or a data URI. */
  | { type: "audio" | "document"; data: string }
  | { type: "audio" | "document"; url: string }
  /** Any file. `data` is base64 or a data URI. Unless it is an image, a sound or a PDF, it is saved in the workspace. */
  | { type: "file"; name: string; data: string }
  /** No provider takes video. The block exists so that it is refused in plain words. */
  | { type: "video"; url?: string; data?: string };

export type Prompt = string | PromptBlock[];

const promptBlock = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.literal("image_url"),
    image_url: z.union([z.string(), z.object({ url: z.string(), detail: z.enum(["low", "high", "auto"]).optional() })]),
  }),
  z.object({ type: z.enum(["audio", "document"]), data: z.string() }),
  z.object({ type: z.enum(["audio", "document"]), url: z.string() }),
  z.object({ type: z.literal("file"), name: z.string().min(1), data: z.string() }),
  z.object({ type: z.literal("video") }),
]);

export const promptSchema: z.ZodType<Prompt> = z.union([z.string(), z.array(promptBlock)], {
  error:
    'A prompt is a string or a list of blocks: { type: "text", text }, { type: "image_url", image_url: { url } }, ' +
    '{ type: "audio", data }, { type: "document", data } or { type: "file", name, data }.',
});
