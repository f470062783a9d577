export { breaks, calls, fails, holds, runs, says, thinks, together } from "./replies.ts";
export type { HeldReply, ScriptedReply } from "./replies.ts";
export type { RequestPart, ScriptedRequest } from "./request.ts";
export { serveScriptedModel } from "./server.ts";
export type { Script, ScriptedModel, ScriptedModelOptions } from "./server.ts";
export { startTestStack } from "./stack.ts";
export type { TestStack, TestStackOptions } from "./stack.ts";
