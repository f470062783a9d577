// Compiles the source into dist/. Types are checked by `npm run typecheck`, not here.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
execFileSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), "--noCheck"], {
  cwd: root,
  stdio: ["ignore", 2, 2],
});
const bin = join(root, "dist/client/cli/main.js");
if (existsSync(bin)) chmodSync(bin, 0o755);

// Each bundler makes one part of dist/ that the compiler cannot.
for (const file of readdirSync(join(root, "tooling/bundlers")).sort()) {
  if (file.endsWith(".js")) await (await import(`./bundlers/${file}`)).default(root);
}
