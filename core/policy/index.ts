export { createPolicyContext, type Policy, type PolicyContext } from "./context.ts";
export { type Decision, decide, type PolicyCall } from "./decide.ts";
export { missingForSensitive, pathDenial } from "./paths.ts";
export { tighten } from "./tighten.ts";
