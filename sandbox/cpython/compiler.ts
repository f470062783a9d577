// The check needs Monty's parser, so it runs in the same kind of process, which hands it to ./check.ts.
export { createCompiler } from "../python/compiler.ts";
