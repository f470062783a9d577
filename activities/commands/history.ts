import { z } from "zod";
import { releaseSession } from "../../core/host/history/reclaim.ts";
import { inheritFiles } from "../../core/host/history/session-files.ts";
import { homeOf } from "../../core/host/paths.ts";
import type { HostCommand } from "./command.ts";

export const historyCommands: Record<string, HostCommand> = {
  inherit: (parentId, { services, session }) =>
    inheritFiles(homeOf(services.env), z.string().parse(parentId), session.id),
  release: (_, { services, session }) => releaseSession(services.store, homeOf(services.env), session),
};
