import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import { drawSvg, fitImage } from "../../../core/host/models/images.ts";
import { builtIn, type Tool } from "../../engine/tool.ts";
import { explaining, fileError } from "./errors.ts";
import { readThrough } from "./overlay.ts";
import { conductOn, locate, reads } from "./paths.ts";
import { SIZE_LIMIT } from "./text.ts";

export const viewImage: Tool = builtIn({
  name: "view_image",
  description: "Look at an image file, SVG too. It comes with the script's result.",
  brief: { omit: ["media", "mime_type", "bytes"] },
  input: z.strictObject({ path: z.string() }),
  output: z.strictObject({ media: z.string(), mime_type: z.string(), bytes: z.number() }),
  media: "shown",
  effects: ["read"],
  recovery: "repeat",
  inline: true,
  inspect: ({ path }, session) => ({ subjects: [reads(locate(path, session))] }),
  conduct: ({ path }, session) => conductOn(session, [path], "local-read"),
  summarize: ({ path }) => path,
  display: (_, { path }) => `The image ${path}:`,
  async run({ path }, call) {
    const file = explaining(path, () => readThrough(call.overlay, locate(path, call), path));
    if (!file) throw fileError("EFBIG", path, `it is larger than ${SIZE_LIMIT}. Make a smaller copy`);
    const image = await (/\.svg$/i.test(path) ? drawSvg(file).then(fitImage) : fitImage(file)).catch((error) => {
      throw fileError("EILSEQ", path, messageOf(error));
    });
    return call.saveMedia(image.bytes, image.mediaType);
  },
});
