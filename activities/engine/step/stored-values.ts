import type { Hash } from "../../../core/json.ts";
import type { StepDraft } from "./draft.ts";

// What scripts keep with `store()`. Each step reads the index of these values once, and writes it at most once.

interface Entry {
  hash: Hash;
  bytes: number;
}

const indexes = new WeakMap<StepDraft, Map<string, Entry>>();
const changed = new WeakSet<StepDraft>();

async function indexOf(step: StepDraft): Promise<Map<string, Entry>> {
  const { values } = step.checkpoint;
  const index = indexes.get(step) ?? new Map(values ? await step.get<[string, Entry][]>(values) : []);
  indexes.set(step, index);
  return index;
}

export const storedValues: (step: StepDraft) => Promise<ReadonlyMap<string, Entry>> = indexOf;

export async function storedKeys(step: StepDraft): Promise<string[]> {
  return [...(await indexOf(step)).keys()];
}

export async function setValue(step: StepDraft, key: string, entry: Entry): Promise<void> {
  (await indexOf(step)).set(key, entry);
  changed.add(step);
}

export function saveValues(step: StepDraft): void {
  const index = indexes.get(step);
  if (index && changed.delete(step)) step.checkpoint.values = step.putForScript([...index]);
}
