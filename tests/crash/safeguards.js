// Shows that the audits can fail: each of these takes away, inside a worker, what keeps one promise.
import { Toolboxes } from "../../dist/activities/engine/toolbox/toolboxes.js";
import { Calls } from "../../dist/core/host/store/calls.js";
import { Disks } from "../../dist/core/host/store/disks.js";
import { Sessions } from "../../dist/core/host/store/sessions.js";
import { SECRET } from "./calls.js";
import { around } from "./trap.js";

const change = (owner, name, edit) =>
  around(owner.prototype, name, async (original) => {
    const found = await original();
    return found && edit(found);
  });

export const SWITCH_OFF = {
  /** Every attempt takes itself for the first. */
  claims: () => change(Calls, "get", (entry) => ({ ...entry, claimed: false })),
  /** Nothing asks. */
  approvals: () => change(Sessions, "get", (session) => ({ ...session, rules: ["gated"] })),
  /** Tools get the machine's secret. */
  secrets: () =>
    change(Toolboxes, "contextOf", (context) => ({
      ...context,
      env: { ...context.env, [SECRET.name]: SECRET.ofMachine },
    })),
  /** An event that a script takes stays in the store. */
  events: () =>
    around(Sessions.prototype, "commit", (commit, [, changes]) => {
      const marksTaken = (statement) => statement?.sql?.includes("UPDATE emitted SET taken_at");
      for (const [name, list] of Object.entries(changes))
        if (Array.isArray(list) && list.some(marksTaken)) changes[name] = list.filter((item) => !marksTaken(item));
      return commit();
    }),
  /** Every worker takes a session's files for its own. */
  homes() {
    change(Disks, "get", () => undefined);
    around(Disks.prototype, "replace", async () => true);
  },
};
