// `npm run build`
import { build } from "./compile.js";
import { exitOnSetupError } from "./step.js";

await build().catch(exitOnSetupError);
