import { LRUCache } from "lru-cache";
import { messageOf } from "../../../core/errors.ts";
import { findExtensions, type FoundExtension } from "../../../core/host/extensions/find.ts";
import { loadExtension } from "../../../core/host/extensions/load.ts";
import type { Offer, SessionContext, ToolSource } from "../../engine/tool.ts";
import { offererOf } from "./offer.ts";

interface Ready {
  isStale(): boolean;
  offer(context: SessionContext): Promise<Offer>;
}

/** An extension is loaded once for all sessions, and again after an edit or a failure. */
export function createExtensionSource(): ToolSource {
  const loads = new LRUCache<string, Promise<Ready>>({ max: 1000 });

  async function load({ name, path }: FoundExtension, home: string): Promise<Ready> {
    const loaded = await loadExtension(home, path);
    return { isStale: loaded.isStale, offer: offererOf(`extension:${name}`, loaded) };
  }

  async function current(found: FoundExtension, home: string): Promise<Ready> {
    const known = loads.get(found.path);
    const ready = known && (await known);
    if (ready && !ready.isStale()) return ready;
    // Another session may have begun to load it meanwhile.
    const latest = loads.get(found.path);
    if (latest && latest !== known) return latest;
    const loading = load(found, home);
    loads.set(found.path, loading);
    loading.catch(() => loads.delete(found.path));
    return loading;
  }

  async function offerOf(found: FoundExtension, context: SessionContext): Promise<Offer> {
    const name = `extension:${found.name}`;
    const broken = (reason: string, hasGuard = false): Offer => ({
      tools: [],
      missing: [{ name, reason, broken: true }],
      // A guard that is missing must not let through what it would have blocked.
      hooks: hasGuard
        ? [{ name, guard: async () => `it guards calls, but does not load. Fix or remove it: ${reason}` }]
        : [],
    });
    if (found.refusal) return broken(found.refusal);
    return current(found, context.home).then(
      (ready) => ready.offer(context),
      (error: unknown) => broken(messageOf(error), Object(error).hasGuard),
    );
  }

  return {
    async offer(context): Promise<Offer> {
      const offers: Offer[] = [];
      // One at a time, so that an extension that hogs the thread cannot use up another's deadline.
      for (const found of findExtensions(context)) offers.push(await offerOf(found, context));
      return {
        tools: offers.flatMap((offer) => offer.tools),
        missing: offers.flatMap((offer) => offer.missing ?? []),
        hooks: offers.flatMap((offer) => offer.hooks ?? []),
        instructions: offers.flatMap((offer) => offer.instructions ?? []),
        commands: async () => (await Promise.all(offers.map((offer) => offer.commands?.() ?? []))).flat(),
      };
    },
  };
}
