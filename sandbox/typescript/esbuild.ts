import { type BuildFailure, stop } from "esbuild";

/** `async` becomes generators over the prelude's `Promise`, which can then see every rejection that nobody handles. */
export const SCRIPT_SYNTAX = {
  target: "es2023",
  format: "cjs",
  supported: { "async-await": false, "async-generator": false, "for-await": false, "dynamic-import": false },
  logLevel: "silent",
} as const;

/** What esbuild found wrong with the code. Any other failure is thrown on. */
export function complaintsIn(error: unknown): BuildFailure["errors"] {
  const { errors } = error as Partial<BuildFailure>;
  if (!errors?.length) throw error;
  return errors;
}

/** esbuild does not replace its process when that dies, until it is told to stop. */
export async function withEsbuild<T>(run: () => Promise<T>): Promise<T> {
  try {
    return await run();
  } catch (error) {
    if ((error as Partial<BuildFailure>).errors?.length) throw error;
    await stop();
    return run();
  }
}
