import { z } from "zod";
import { pruneSnapshots, releaseSession } from "../../core/host/history/reclaim.ts";
import { inheritFiles } from "../../core/host/history/session-files.ts";
import { homeOf } from "../../core/host/paths.ts";
import { changesOf } from "../rewind/changes.ts";
import { rewind } from "../rewind/rewind.ts";
import type { HostCommand } from "../engine/step/host-command.ts";

const rewindRequest = z
  .object({
    turns: z.number(),
    undo: z.union([z.boolean(), z.int().min(1)]),
    force: z.boolean(),
    dryRun: z.boolean(),
    step: z.number(),
  })
  .partial();

const diffOptions = z.object({ turn: z.union([z.int().min(1), z.literal("last")]).optional() });

export const historyCommands: Record<string, HostCommand> = {
  async diff(args, { services: { store, toolboxes }, session, signal }) {
    return changesOf({ store, session, context: await toolboxes.contextOf(session), signal }, diffOptions.parse(args));
  },
  rewind: (args, scope) => rewind(rewindRequest.parse(args), scope),
  inherit: (parentId, { services, session }) =>
    inheritFiles(homeOf(services.env), z.string().parse(parentId), session.id),
  async release(args, { services, session }) {
    const warnings = await releaseSession(services.store, homeOf(services.env), services.env, session);
    if (args !== "more follow") await pruneSnapshots(homeOf(services.env), session.workspace);
    return warnings;
  },
};
