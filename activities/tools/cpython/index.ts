// The two tools through which a relay (sandbox/cpython/relay.ts) reaches a CPython script's process.
import { z } from "zod";
import type { Json } from "../../../core/json.ts";
import { EXCHANGE, type ExchangeArguments, START, type StartArguments } from "../../../sandbox/cpython/protocol.ts";
import { builtIn, type Tool } from "../../engine/tool.ts";
import { exchange } from "./exchange.ts";
import { COMMAND, endProcess, startProcess } from "./process.ts";

const startTool = builtIn({
  name: START,
  description: "Start a script in CPython.",
  input: z.strictObject({ code: z.string(), input: z.any().optional() }),
  internal: true,
  effects: ["execute"],
  recovery: "reconcile",
  timeoutMs: 0,
  inspect: (_, { settings }) => ({
    subjects: [{ kind: "command", command: COMMAND, sandboxed: settings.sandbox.enabled }],
  }),
  conduct: () => ({ kind: "rerun" }),
  summarize: () => "run the script",
  preview: ({ code }) => code,
  previewLanguage: "python",
  run: async (args, call) => ({ process_id: await startProcess(args as StartArguments, call) }),
  interrupt: (_, call) => endProcess(call),
});

const exchangeTool = builtIn({
  name: EXCHANGE,
  description: "Hand a CPython script its results, and take its next calls.",
  input: z.looseObject({}),
  internal: true,
  // The process computes, and may write, meanwhile. Snapshots go by this.
  effects: ["execute"],
  recovery: "repeat",
  timeoutMs: 0,
  attempts: 20,
  inspect: () => ({ usesFolder: true }),
  summarize: () => "the script runs",
  run: async (args, call) => (await exchange(args as ExchangeArguments, call)) as unknown as Json,
});

export const cpythonTools: Tool[] = [startTool, exchangeTool];
