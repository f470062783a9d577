import { appendFileSync } from "node:fs";
import { RestatePromise, service } from "@restatedev/restate-sdk";
import { serveJobs } from "../jobs.js";
import { serveService } from "./restate-endpoint.js";
import { startRestate } from "./restate-server.js";

const effect = (ctx, file) => ctx.run("effect", () => appendFileSync(file, "x"));
const handlers = {
  async sequence(ctx, { file, count }) {
    for (let n = 0; n < count; n++) await effect(ctx, file);
  },
  async parallel(ctx, { file, count }) {
    await RestatePromise.all(Array.from({ length: count }, () => effect(ctx, file)));
  },
};

const restate = await startRestate();
process.on("disconnect", restate.stop).on("exit", restate.stop);
await restate.register(await serveService(service({ name: "bench", handlers })));
serveJobs({
  sequence: (file, count) => restate.invoke("/bench/sequence", { file, count }),
  parallel: (file, count) => restate.invoke("/bench/parallel", { file, count }),
});
