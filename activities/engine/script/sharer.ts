import { isWorthSharing, type SharedValue } from "../../../core/host/store/shared.ts";
import type { Hash, Json } from "../../../core/json.ts";
import type { StepDraft } from "../step/draft.ts";

/** Gives a large value a record of its own, and returns its hash. A small value gets none. */
export type Sharer = (value: Json) => Hash | undefined;

/** For one record of a journal. It remembers its answers, so that the work can be done before that record is written. */
export function sharerFor(step: StepDraft): Sharer {
  const hashes = new Map<Json, Hash | undefined>();
  return (value) => {
    if (!hashes.has(value))
      hashes.set(value, isWorthSharing(value) ? step.putForScript({ shared: value } satisfies SharedValue) : undefined);
    return hashes.get(value);
  };
}
