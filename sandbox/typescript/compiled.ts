import type { Library } from "./libraries.ts";

/** `Program.compiled` for TypeScript. It is a stored format. */
export type CompiledScript = {
  /** CommonJS whose default export runs the script. */
  code: string;
  /** Leads from positions in `code` to the source, as in a source map. */
  mappings: string;
  libraries: Record<string, Library>;
  /** See `Namespace.aliases`. */
  aliases: Record<string, string>;
  workspace: string;
  /**
   * Absent in scripts of format 1. To replay with the same calls, those still get stand-ins that ignore most options,
   * and blobs as base64 text.
   */
  edition?: 2;
};

/** The identifier of a member that has no alias. An API can have thousands of names such as `repos/get`. */
export function usualIdentifier(original: string): string {
  return original.replace(/[-./ ]/g, "_");
}
