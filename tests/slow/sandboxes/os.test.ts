import { tryOsSandbox } from "../../../core/host/processes/os-sandbox.ts";
import { skipped } from "../../support/basics.ts";
import { testContract } from "./contract.ts";

if (process.platform === "linux" && "path" in (await tryOsSandbox(process.env)))
  testContract({ provider: "os", settings: {}, env: () => ({ PATH: "/usr/bin:/bin" }), installs: "$TMPDIR" });
else skipped("The provider os", "it needs bubblewrap");
