// Prints the path of Temporal's CLI, installed as for a user's first command if there is none.
import { ensureTemporalCli } from "../dist/client/stack/temporal-cli.js";

console.log(await ensureTemporalCli(process.env));
