// An OpenAPI document together with the files that its references lead to.
import { createHash } from "node:crypto";
import { messageOf } from "../../../core/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { followPointer } from "../../../sandbox/shape.ts";
import { parseDocument } from "./parse.ts";

export const MAX_MEGABYTES = 100;
const MAX_FILES = 5000;
const READ_AT_ONCE = 8;

export interface ApiDocument {
  /** Where it was found, after redirects and links. */
  address: string;
  /** Of all its text. */
  digest: string;
  root: JsonObject;
  /** By address. Every `$ref` names one of these, or with no address the root. */
  files: Record<string, { content: Json } | { problem: string }>;
  copy: Copy;
}

/** All that reading a document's source gave. */
export interface Copy {
  address: string;
  text: string;
  parts: Record<string, { text: string } | { problem: string }>;
}

/** The folder or origin that a document comes from. */
export interface Source {
  address: URL;
  text: string;
  /** Throws `BrokenPart` for an address beyond it, or one that has nothing. Any other error fails the whole document. */
  read(address: URL): Promise<string>;
}

/** A fault that costs only the operations which meet it. */
export class BrokenPart extends Error {}

export async function readDocument({ address, text, read }: Source): Promise<ApiDocument> {
  const root = await parseDocument(text).catch((error: unknown) => {
    throw new Error(`The document is neither JSON nor YAML: ${messageOf(error)}. Correct it and try again.`);
  });
  if (!isJsonObject(root) || !/^[23](\.|$)/.test(String(root.openapi ?? root.swagger))) {
    throw new Error('The document has no "openapi: 3.x" or "swagger: 2.0" at its top. Give the OpenAPI file itself.');
  }
  const digest = createHash("sha256").update(`${address.href}\n${text}`);
  const files: ApiDocument["files"] = {};
  const wanted = new Set(anchorReferences(root, address, address));
  const parts: Copy["parts"] = {};
  let size = text.length;

  async function add(href: string): Promise<string> {
    let part = "";
    try {
      part = await read(new URL(href));
      parts[href] = { text: part };
      const content = await parseDocument(part).catch((error: unknown) => {
        throw new BrokenPart(`is neither JSON nor YAML (${messageOf(error)})`);
      });
      for (const further of anchorReferences(content, new URL(href), address)) wanted.add(further);
      files[href] = { content };
    } catch (error) {
      if (!(error instanceof BrokenPart)) throw error;
      files[href] = parts[href] = { problem: error.message };
    }
    return part;
  }

  for (let done = 0; done < wanted.size;) {
    const batch = [...wanted].slice(done, done + READ_AT_ONCE);
    for (const part of await Promise.all(batch.map(add))) {
      digest.update(`\0${part}`);
      size += part.length;
    }
    done += batch.length;
    if (wanted.size > MAX_FILES || size > MAX_MEGABYTES * 2 ** 20)
      throw new Error(
        `The document refers to more than ${MAX_FILES} files or ${MAX_MEGABYTES} MB. Bundle or split it.`,
      );
  }
  return {
    address: address.href,
    digest: digest.digest("hex"),
    root,
    files,
    copy: { address: address.href, text, parts },
  };
}

/** Rewrites each `$ref` of a file so that it means the same anywhere, and returns the other files that they name. */
function anchorReferences(content: Json, file: URL, root: URL): string[] {
  const named: string[] = [];
  // YAML's aliases share parts, and can form a circle.
  const parts = new Set<Json>([content]);
  for (const part of parts) {
    if (typeof part !== "object" || part === null) continue;
    for (const child of Object.values(part)) if (typeof child === "object") parts.add(child);
    if (!isJsonObject(part) || typeof part.$ref !== "string") continue;
    const [target, pointer] = splitReference(part.$ref);
    if (!URL.canParse(target, file.href)) continue;
    const { href } = target ? new URL(target, file) : file;
    const isRoot = href === root.href || href === root.href.split("?")[0];
    if (!isRoot) named.push(href);
    part.$ref = (isRoot ? "" : href) + pointer;
  }
  return named;
}

function splitReference(reference: string): [file: string, pointer: string] {
  const mark = reference.indexOf("#");
  return mark < 0 ? [reference, "#"] : [reference.slice(0, mark), reference.slice(mark)];
}

export function targetOf({ root, files }: ApiDocument, reference: string): Json {
  const [address, pointer] = splitReference(reference);
  const file = address ? files[address] : { content: root };
  const found = file && "content" in file ? followPointer(file.content, pointer) : undefined;
  if (found !== undefined) return found;
  const problem = file && "problem" in file ? file.problem : "points to nothing";
  throw new BrokenPart(`the $ref ${oneLine(reference.replace(/#$/, ""), 200)} ${problem}`);
}

/** A part of the document with its `$ref` followed. What stands beside the reference wins. */
export function resolve(document: ApiDocument, part: Json | undefined): Json | undefined {
  const followed = new Set<string>();
  let found = part;
  while (isJsonObject(found) && typeof found.$ref === "string") {
    const { $ref: reference, ...beside } = found;
    if (followed.has(reference)) throw new BrokenPart(`the $ref ${oneLine(reference, 200)} leads back to itself`);
    followed.add(reference);
    const target = targetOf(document, reference);
    found = isJsonObject(target) ? { ...target, ...beside } : target;
  }
  return found;
}
