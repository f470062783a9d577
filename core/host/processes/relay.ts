import { existsSync } from "node:fs";

/**
 * The shell for a step that only prepares a command and hands over to it. Where `/bin/sh` is dash, it drops variables
 * whose names are no identifiers, such as `app.mode` and exported functions. With these flags bash passes them on, and
 * runs none of them and no start-up file. An exported `SHELLOPTS` would carry the flags on to the command.
 */
export function relayShell(env: Record<string, string>): [program: string, ...flags: string[]] {
  const needsBash = Object.keys(env).some((name) => !/^[a-z_]\w*$/i.test(name)) && env.SHELLOPTS === undefined;
  return needsBash && existsSync("/bin/bash") ? ["/bin/bash", "--norc", "--posix", "-p"] : ["/bin/sh"];
}
