export { conversation } from "./conversation.ts";
export { hostCommand } from "./host-command.ts";
