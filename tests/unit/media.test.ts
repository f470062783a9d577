import { randomBytes } from "node:crypto";
import { describe, expect, jest, test } from "@jest/globals";
import sharp from "sharp";
import { readPrompt } from "../../client/media/index.ts";
import { promptSchema } from "../../client/media/prompt.ts";
import { fitImage } from "../../core/host/models/images.ts";
import { tempFolder } from "../support/basics.ts";
import { picture, rawServer, text } from "./providers/support.ts";

const PNG = await picture().png().toBuffer();
const padded = (...starts) => Buffer.concat([...starts.map((start) => Buffer.from(start, "latin1")), Buffer.alloc(64)]);
const WAV = padded("RIFF\0\0\0\0WAVEfmt ");
const MP4 = padded("\0\0\0\x18ftypisom");

/** Here a record's address is its content. */
const read = (prompt, files = undefined) =>
  readPrompt(prompt, { folder: files && tempFolder(files), saveMedia: async (base64) => base64 });
const bytesOf = (block) => Buffer.from(block.hash, "base64");

function bmp({ width, height, depth, compression = 0, table = [], data }) {
  const header = Buffer.alloc(54);
  header.write("BM");
  for (const [at, value] of [
    [10, 54 + table.length],
    [14, 40],
    [18, width],
    [22, height],
    [28, depth],
    [30, compression],
    [46, depth > 8 ? 0 : table.length / 4],
  ])
    header.writeInt32LE(value, at);
  return Buffer.concat([header, Buffer.from(table), Buffer.from(data)]);
}

test("a PDF is attached by name or as data, and an image keeps its detail", async () => {
  const data = Buffer.from("%PDF-1.4").toString("base64");
  const image = {
    type: "image_url",
    image_url: { url: `data:image/png;base64,${PNG.toString("base64")}`, detail: "low" },
  };
  const { content } = await read([image, { type: "document", data }, text("@a.pdf")], { "a.pdf": "%PDF-1.4" });
  const pdf = { type: "document", mediaType: "application/pdf", hash: data };
  expect(content).toMatchObject([{ type: "image", detail: "low" }, pdf, { ...pdf, name: "a.pdf" }, text("@a.pdf")]);
});

describe("mentions", () => {
  test("put media first, then attached text, then the prompt", async () => {
    const prompt = "Compare @notes.md with @photo.png, and @./photo.png again.";
    const { content, warnings } = await read(prompt, { "photo.png": PNG, "notes.md": "Hello" });
    expect(content).toMatchObject([
      { type: "image", hash: PNG.toString("base64") },
      text('<file path="notes.md">\nHello\n</file>'),
      text(prompt),
    ]);
    expect(warnings).toEqual([]);
  });

  test.each([
    ['see @"my shots/a b.png" now', "my shots/a b.png"],
    ["see @'my shots/a b.png'", "my shots/a b.png"],
    ["see @my\\ shots/a\\ b.png now", "my shots/a b.png"],
    ["see @my shots/a b.png and tell me", "my shots/a b.png"],
    ["(@shot (1).png)?", "shot (1).png"],
    ["What is in @café.png?\r\nSay.", "café.png"],
    ["@Screenshot at 9.41.00\u202fAM.png.", "Screenshot at 9.41.00\u202fAM.png"],
  ])("%j attaches %s", async (prompt, name) => {
    expect((await read(prompt, { [name]: PNG })).content).toMatchObject([{ type: "image", name }, text(prompt)]);
  });

  test.each([
    "mail me@photo.png",
    "install @scope/package",
    "ask @someone.",
    "`@photo.png`",
    "@ @@ @.",
    "@scope",
    `@${"x".repeat(5000)}`,
    "@a\0b",
  ])("%j stays text", async (prompt) => {
    expect(await read(prompt, { "photo.png": PNG, "scope/package/index.js": "" })).toEqual({
      content: [text(prompt)],
      warnings: [],
    });
  });

  test("read nothing without a folder, and warn of a missing file with one", async () => {
    const prompt = `@${tempFolder({ "a.png": PNG })}/a.png`;
    expect(await read(prompt)).toEqual({ content: [text(prompt)], warnings: [] });
    expect((await read("see @phoot.png now", {})).warnings).toEqual([expect.stringContaining("no file phoot.png")]);
  });

  test.each([
    ["a BOM and CRLF", Buffer.from("\ufeffBMW é\r\nb")],
    ["UTF-16", Buffer.from("\ufeffBMW é\r\nb", "utf16le")],
    ["Windows-1252", Buffer.from("BMW é\nb", "latin1")],
  ])("attach text saved with %s", async (_how, bytes) => {
    expect((await read("@a.txt", { "a.txt": bytes })).content[0].text).toContain("\nBMW é\nb\n");
  });

  test.each([
    ["clip.bin", MP4, "video is not supported"],
    ["clip.mov", "not even video", "video is not supported"],
    ["cut.png", PNG.subarray(0, 60), "not a readable image"],
    ["page.png", "<html>", "not a readable image"],
    ["empty.jpg", "", "not a readable image"],
    ["drawing.png", '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>', "not a readable image"],
    ["paper.pdf", "Not what it says", "not a PDF"],
    ["song.mp3", "words", "not WAV, MP3"],
    ["big.log", "x".repeat(1_000_001), "limit of 1 MB"],
  ])("refuse %s", async (name, bytes, reason) => {
    const message = expect.stringMatching(new RegExp(`^Cannot attach ${name}: .*${reason}`));
    await expect(read(`@${name}`, { [name]: bytes })).rejects.toMatchObject({ name: "UsageError", message });
  });

  test.each([
    ["a", WAV, "audio/wav"],
    ["a", padded("\xff\xfb\x90\0"), "audio/mpeg"],
    ["a", padded("OggS", "\0".repeat(24), "\x01vorbis"), "audio/ogg"],
    ["a", padded("fLaC"), "audio/flac"],
    ["a", padded("\0\0\0\x18ftypM4A "), "audio/mp4"],
    ["memo.M4A", MP4, "audio/mp4"],
  ])("know audio by content (%#)", async (name, bytes, mediaType) => {
    expect((await read(`@${name}`, { [name]: bytes })).content[0]).toEqual({
      type: "audio",
      mediaType,
      name,
      hash: bytes.toString("base64"),
    });
  });
});

describe("blocks", () => {
  test("take images by URL and data URI, and audio", async () => {
    const { url } = await rawServer((_request, response) => response.end(PNG));
    const { content } = await read([
      text("Look"),
      { type: "image_url", image_url: { url: `${url}/a?token=secret` } },
      { type: "image_url", image_url: `data:image/jpeg;base64,${PNG.toString("base64")}` },
      { type: "audio", data: WAV.toString("base64") },
    ]);
    expect(content).toMatchObject([
      { mediaType: "image/png", name: `${url}/a` },
      { mediaType: "image/png" },
      { mediaType: "audio/wav" },
      text("Look"),
    ]);
  });

  test("a download that fails or never ends is refused", async () => {
    const { url } = await rawServer((request, response) =>
      request.url === "/gone" ? response.writeHead(404).end() : response.write(Buffer.alloc(19e6)),
    );
    await expect(read([{ type: "image_url", image_url: `${url}/gone` }])).rejects.toThrow("answered 404");
    await expect(read([{ type: "audio", url }])).rejects.toThrow("limit of 18 MB");
  });

  test.each([
    [[{ type: "video", url: "clip.mp4" }], "video is not supported"],
    [[{ type: "image_url", image_url: "photo.png" }], "data URI"],
    [[{ type: "image_url", image_url: "data:image/png,%00" }], "not base64"],
    [[{ type: "picture" }], "list of blocks"],
    [Array(101).fill({ type: "audio", data: "" }), "at most 100"],
    [" \n", "empty"],
  ])("refuse bad input (%#)", async (prompt, reason) => {
    await expect(read(prompt)).rejects.toMatchObject({ name: "UsageError", message: expect.stringContaining(reason) });
  });

  test("the schema lets video through, to be refused in words", () => {
    expect(promptSchema.safeParse([{ type: "video", url: "clip.mp4" }]).success).toBe(true);
  });
});

describe("images", () => {
  test.each(["png", "jpeg", "gif", "webp", "tiff"])("%s is known by content and scaled", async (format) => {
    const [block] = (await read("@a.txt", { "a.txt": await picture(4000, 100).toFormat(format).toBuffer() })).content;
    const { width, height, format: sent } = await sharp(bytesOf(block)).metadata();
    expect([width, height, `image/${sent}`]).toEqual([2000, 50, block.mediaType]);
    expect((await fitImage(bytesOf(block))).bytes.equals(bytesOf(block))).toBe(true);
  });

  test("a photo is turned upright, and a heavy one made light", async () => {
    const sideways = await picture(40, 20).jpeg().withMetadata({ orientation: 6 }).toBuffer();
    expect(await sharp((await fitImage(sideways)).bytes).metadata()).toMatchObject({ width: 20, height: 40 });
    const noise = await sharp(randomBytes(2000 * 2000 * 3), { raw: { width: 2000, height: 2000, channels: 3 } })
      .png({ compressionLevel: 0 })
      .toBuffer();
    expect((await fitImage(noise)).bytes.toString("base64").length).toBeLessThan(5e6);
  });

  const [RED, BLUE] = [
    [255, 0, 0],
    [0, 0, 255],
  ];
  const table = [0, 0, 255, 0, 255, 0, 0, 0];
  test.each([
    { depth: 24, height: 2, data: [255, 0, 0, 255, 0, 0, 0, 0, 0, 0, 255, 255, 0, 0, 0, 0] },
    { depth: 32, height: -2, data: [0, 0, 255, 255, 255, 0, 0, 255, 255, 0, 0, 0, 255, 0, 0, 0] },
    {
      depth: 16,
      height: 2,
      compression: 3,
      table: [0, 0xf8, 0, 0, 0xe0, 7, 0, 0, 0x1f, 0, 0, 0],
      data: [0x1f, 0, 0x1f, 0, 0, 0xf8, 0x1f, 0],
    },
    { depth: 1, height: 2, table, data: [0xc0, 0, 0, 0, 0x40, 0, 0, 0] },
    { depth: 8, height: 2, compression: 1, table, data: [2, 1, 0, 0, 0, 3, 0, 1, 0, 0, 0, 1] },
    { depth: 4, height: 2, compression: 2, table, data: [2, 0x11, 0, 0, 2, 0x01, 0, 1] },
  ])("a BMP of $depth bits keeps its pixels", async (fields) => {
    const [block] = (await read("@a", { a: bmp({ width: 2, ...fields }) })).content;
    // Five bits of a colour give at most 248.
    const pixels = [RED, BLUE, BLUE, BLUE].flat().map((level) => (fields.depth === 16 ? level & 0xf8 : level));
    expect([...(await sharp(bytesOf(block)).raw().toBuffer())]).toEqual(pixels);
  });

  test("a BMP that claims more than it holds is refused", async () => {
    await expect(fitImage(bmp({ width: 5000, height: 5000, depth: 24, data: [0] }))).rejects.toThrow("too short");
    const huge = bmp({ width: 1e6, height: 1e6, depth: 8, compression: 1, table: Array(1024).fill(0), data: [0, 1] });
    await expect(fitImage(huge)).rejects.toThrow("pixels");
  });
});

test("an image library that does not load is not blamed on the picture", async () => {
  jest.unstable_mockModule("sharp", () => Promise.reject(new SyntaxError("Unexpected token")));
  const reading = readPrompt("@a.png", { folder: tempFolder({ "a.png": PNG }), saveMedia: async () => "" });
  await expect(reading.finally(() => jest.unstable_unmockModule("sharp"))).rejects.toThrow(
    `Cannot attach a.png: the image library does not load on Node ${process.version}`,
  );
});
