import { service } from "@restatedev/restate-sdk";
import { serveService } from "../restate-endpoint.js";
import { payAll, sendPayment, withOwnClaim } from "./job.js";

const { port, fixed, ownClaim, runOptions = {}, retryPolicy } = JSON.parse(process.argv[2]);
function job(ctx) {
  const step = (name, work) => ctx.run(name, work, runOptions);
  return payAll(ownClaim ? withOwnClaim(step) : (payment) => step("pay", () => sendPayment(payment)), { fixed });
}
// By default the wait between attempts grows to a minute, which would only make the run longer.
const options = { retryPolicy: { maxInterval: 2000, ...retryPolicy } };
await serveService(service({ name: "payer", handlers: { job }, options }), port);
process.send("ready");
