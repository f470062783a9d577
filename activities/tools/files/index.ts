import type { Tool } from "../../engine/tool.ts";
import { chmod, mkdir, move, remove } from "./entries.ts";
import { listDirectory, stat } from "./listing.ts";
import { namingLookAlikes } from "./look-alikes.ts";
import { readFile } from "./read.ts";
import { glob, grep } from "./search.ts";
import { viewImage } from "./view-image.ts";
import { editFile, writeFileTool } from "./write.ts";

export const fileTools: Tool[] = [
  readFile,
  writeFileTool,
  editFile,
  glob,
  grep,
  listDirectory,
  stat,
  mkdir,
  move,
  remove,
  chmod,
  viewImage,
].map(namingLookAlikes);
