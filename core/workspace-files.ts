// What a client and a host say to each other about the files that people put in a workspace and take from it.

import { UsageError } from "./errors.ts";

/** A file travels through the store in pieces of this size, so that neither side holds more of it. */
export const PIECE_BYTES: number = 4 * 1024 * 1024;

/** Whether a path is of the form under which a prompt's files are saved: `uploads/HASH/NAME`. */
export function isAttachedPath(path: string): boolean {
  return /^uploads\/[0-9a-f]{12}\/[^/]+$/.test(path);
}

export interface WorkspaceFile {
  /** From the workspace, with `/` between its names. */
  path: string;
  bytes: number;
  modifiedAt: string;
}

export interface FileListing {
  /** The most recently changed first. */
  files: WorkspaceFile[];
  /** There are more. List a folder further down. */
  truncated: boolean;
}

export interface FilePiece extends WorkspaceFile {
  /** Differs once the file has been changed or replaced. */
  version: string;
  /** Base64. */
  data: string;
}

/** Why a host would not touch a path. */
export interface FileRefusal {
  refused: "missing" | "protected" | "unfit";
  message: string;
}

/** A file is missing, or policy protects it, or its path does not fit a file. */
export class FileRefused extends UsageError {
  override name = "FileRefused";
  readonly code: FileRefusal["refused"];

  constructor({ refused, message }: FileRefusal) {
    super(message);
    this.code = refused;
  }
}
