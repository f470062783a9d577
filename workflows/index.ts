export { conversation } from "./conversation.ts";
export { hostCommand } from "./host-command.ts";
export { webhook } from "./webhook.ts";
export * from "./schedules.ts";
