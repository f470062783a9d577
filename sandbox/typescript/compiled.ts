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
};
