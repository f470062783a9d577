// Bundles the web page, and puts its static files and saved traces beside it.
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { listFiles, writeIfChanged } from "../files.js";

export default async function bundleWebPage(root) {
  const source = join(root, "client/web");
  const assets = join(root, "dist/client/web/assets");
  const { outputFiles } = await build({
    entryPoints: [join(source, "page/main.tsx"), join(source, "page/styles/index.css")].map((path) => ({
      in: path,
      out: "page",
    })),
    outdir: assets,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    write: false,
  });
  for (const { path, text } of outputFiles) writeIfChanged(path, text);
  const traces = listFiles(join(source, "traces")).map((name) => `traces/${name}`);
  for (const file of ["page/index.html", "page/icon.svg", ...traces])
    writeIfChanged(join(assets, basename(file)), readFileSync(join(source, file), "utf8"));
}
