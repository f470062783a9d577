// A command in a guest. Its records and output stay on this machine, as any command's do. In the guest, a script starts it
// as the leader of a session, by which its processes are found again.
import type { SandboxSettings } from "../../../settings/processes.ts";
import { listenersIn } from "../../processes/ports.ts";
import type { Guest } from "../contract.ts";
import { limitProcess, quote } from "../shell.ts";

/** In memory, so that no pid in it outlasts a restart of the guest. */
export const VOLATILE = "/dev/shm";
export const LASTING = "/var/tmp/perdure";
export const USED_MARK = `${VOLATILE}/perdure-used`;

const PREFIX = `${VOLATILE}/perdure-command-`;

/** Sets `members` to the pids of the command whose folder is `$1`, and fails if there are none. It starts no process. */
const MEMBERS = `members() {
  members=' ' others=
  read -r leader < "$1/leader" || return
  for file in /proc/[0-9]*/stat; do
    read -r line < "$file" || continue
    set -- \${line%% *} \${line##*) }
    if [ "$2" = Z ]; then :; elif [ "$5" = "$leader" ]; then members="$members$1 "; else others="$others $1:$3"; fi
  done
  known=
  while [ "$known" != "$members" ]; do
    known=$members
    for pair in $others; do
      case $members in *" \${pair%:*} "*) ;; *" \${pair#*:} "*) members="$members\${pair%:*} " ;; esac
    done
  done
  [ "$members" != ' ' ]
} 2>/dev/null`;

/** A stop makes its mark and then reads the pid. This does the reverse, so one of the two sees the other. */
const BECOME_LEADER = 'echo $$ > "$0/leader" || exit 125; [ -e "$0/stop" ] && exit 143; exec "$@"';

/** In both streams, where the shell ended. Its exit code follows, then whether it left processes, and a line end. */
export const exitMarker = (id: string): string => `\0perdure-exit-${id} `;

interface GuestCommand {
  id: string;
  script: string;
  cwd: string;
  /** Added to the image's own. */
  variables: Record<string, string>;
}

/** It ends when the last of the command's processes has. For a user who is not root, pip puts programs in `.local/bin`. */
export function commandScript({ id, script, cwd, variables }: GuestCommand, settings: SandboxSettings): string {
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const marker = `printf '\\000${exitMarker(id).slice(1)}%s %s\\n' $code $left`;
  return `${MEMBERS}
folder=${PREFIX}${id}
mkdir -p $folder; true > ${USED_MARK}
[ ! -d "$HOME" ] || PATH=$PATH:$HOME/.local/bin
shell=$(command -v bash || echo /bin/sh)
exec 3>&2 2>/dev/null
(
  cd ${quote(cwd)} || exit 125
  ${limitProcess(settings)}
  exec setsid sh -c ${quote(BECOME_LEADER)} $folder env ${quote(...assignments)} "$shell" -c -- ${quote(script)}
) </dev/null 2>&3 3>&-
code=$?
if members $folder; then left=1; else left=0; rm -rf $folder; fi
${marker}; ${marker} >&3
while members $folder; do sleep 0.5; done
rm -rf $folder; true > ${USED_MARK}`;
}

/** Asks a command's processes to end, then kills the rest. */
export async function stopInGuest(guest: Guest, id: string): Promise<void> {
  const script = `${MEMBERS}
exec 2>/dev/null
folder=${PREFIX}${id}
[ -d $folder ] || mkdir $folder; true > $folder/stop
members $folder || exit 0
kill $members
for _ in 1 2 3 4 5; do sleep 0.15; members $folder || exit 0; done
for _ in 1 2 3 4 5; do kill -9 $members; members $folder || break; done
exit 0`;
  await execIfRunning(guest, script);
}

/** Nothing runs in a guest that is stopped or gone, and a request would wake a hosted one. */
async function execIfRunning(guest: Guest, script: string): Promise<string> {
  const isRunning = async (): Promise<boolean> => (await guest.state()) === "running";
  if ("upload" in guest && !(await isRunning())) return "";
  return guest.exec(script).catch(async (error: unknown) => ((await isRunning()) ? Promise.reject(error) : ""));
}

const SURVEY = `${MEMBERS}
exec 2>/dev/null
for folder in ${PREFIX}*; do members "$folder" && echo "command \${folder#${PREFIX}}$members"; done
ls -l /proc/[0-9]*/fd/ /proc/self/stat | grep -e '^/proc/' -e 'socket:'
cat /proc/net/tcp /proc/net/tcp6
exit 0`;

export interface Survey {
  /** For each command that still has processes, the ports that they listen on. */
  commands: Map<string, number[]>;
  /** With those of daemons that have left their command. */
  ports: number[];
}

export async function surveyGuest(guest: Guest): Promise<Survey> {
  const text = await execIfRunning(guest, SURVEY);
  const sockets = new Map<string, string[]>();
  for (const [, pid = "", files = ""] of text.matchAll(/^\/proc\/(\d+)\/fd\/?:\n((?:.*socket:.*\n)*)/gm))
    sockets.set(pid, files.match(/socket:\[\d+\]/g) ?? []);
  const portsOf = (pids: string[]): number[] =>
    listenersIn(text, new Set(pids.flatMap((pid) => sockets.get(pid) ?? []))).map(({ port }) => port);
  const commands = Array.from(text.matchAll(/^command (\w+) (.*)$/gm), ([, id = "", pids = ""]): [string, number[]] => [
    id,
    portsOf(pids.split(" ")),
  ]);
  return { commands: new Map(commands), ports: portsOf([...sockets.keys()]) };
}
