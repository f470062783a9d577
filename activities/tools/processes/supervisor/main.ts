// The supervisor: a detached child of one worker that outlives it. It exits once the worker has let go of it and the
// last of its commands is over. Workers that come later learn all they need from the files that it writes.
import { messageOf } from "../../../../core/errors.ts";
import type { Report, Request } from "./protocol.ts";
import { supervise } from "./supervise.ts";

// Under its own name, a command that kills every `node` spares it.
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
