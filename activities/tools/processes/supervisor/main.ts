// The supervisor: a detached child of one worker that outlives it. It exits once the worker has disconnected and its
// last command has ended. Workers that come later learn all they need from the files that it writes.
import { messageOf } from "../../../../core/errors.ts";
import type { Report, Request } from "./protocol.ts";
import { supervise } from "./supervise.ts";

// So that `pkill node` does not end it.
process.title = "perdure-supervisor";

function report(message: Report): void {
  // The worker may be gone, which is no fault.
  process.send?.(message, () => {});
}

process.on("message", ({ serial, launch }: Request) => {
  supervise(launch, () => report({ serial, kind: "ended" })).then(
    (kind) => report({ serial, kind }),
    (error) => report({ serial, kind: "failed", reason: messageOf(error) }),
  );
});
