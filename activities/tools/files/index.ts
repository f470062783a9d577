import type { Tool } from "../../engine/tool.ts";
import { mkdir, move, remove } from "./entries.ts";
import { listDirectory, stat } from "./listing.ts";
import { readFile } from "./read.ts";
import { glob, grep } from "./search.ts";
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
];
