// The token of `once` for mkdir, move, remove and chmod, which stage no file. The attempt reaches the folder that it changes
// through a gate: a symbolic link in the session's folder. Once a retry has deleted that, the system call fails.
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder } from "../../../core/host/paths.ts";
import type { Json } from "../../../core/json.ts";
import { explain } from "./errors.ts";
import { tryToFlush } from "./flush.ts";
import { type Attempt, type Fence, interruptOnce, once, type Plan, uniqueName } from "./once.ts";
import { entryAt } from "./paths.ts";

type Token = { gate: string; identity: string | null };

export interface GatedEffect {
  /** The path as errors name it. */
  name: string;
  /** Checks the call, and says which folder `act` changes and what `happened` will need to know. */
  prepare(): Promise<{ folder: string; identity: string | null }>;
  /** `gate` leads to the folder. */
  act(gate: string): void;
  happened(identity: string | null): boolean | undefined;
  sweep?(): Promise<void>;
}

function fenceOf(effect: GatedEffect): Fence<Token> {
  return {
    revoke({ gate, identity }) {
      rmSync(gate, { force: true });
      return effect.happened(identity);
    },
    sweep: () => effect.sweep?.(),
  };
}

async function plan(call: Attempt, effect: GatedEffect): Promise<Plan<Token>> {
  const { folder, identity } = await effect.prepare();
  const gate = join(makePrivateFolder(join(call.folder, "gates")), uniqueName());
  symlinkSync(folder, gate);
  const discard = (): void => rmSync(gate, { force: true });
  const commit = async (): Promise<boolean> => {
    try {
      effect.act(gate);
    } catch (error) {
      if (!entryAt(gate)) return false;
      throw explain(error, effect.name);
    }
    discard();
    await tryToFlush(folder);
    return true;
  };
  return { token: { gate, identity }, value: null, commit, discard };
}

export function runGated(call: Attempt, effect: GatedEffect): Promise<Json> {
  return once(call, fenceOf(effect), () =>
    plan(call, effect).catch((error) => Promise.reject(explain(error, effect.name))),
  );
}

export function interruptGated(call: Attempt, effect: GatedEffect): Promise<{ value: Json } | undefined> {
  return interruptOnce(call, fenceOf(effect));
}
