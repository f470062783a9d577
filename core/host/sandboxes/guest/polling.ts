// For a provider that can only run a short script and answer. A command's script is detached in the guest, its output goes
// to files there, and these are fetched from where the last answer ended. So a lost answer or connection loses nothing.
import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { UnavailableError } from "../../../errors.ts";
import type { HeldScript, HostedGuest } from "../contract.ts";
import { quote } from "../shell.ts";
import { LASTING, VOLATILE } from "./commands.ts";

type Remote = Pick<HostedGuest, "exec" | "upload">;

const PIECE_BYTES = 4 * 1024 * 1024;
const LONGEST_PAUSE_MS = 1000;
const LONGEST_RETRY_MS = 30_000;

/** Through pipes, since `> /dev/stderr` would empty a file. `$0` is the command's folder, and `$1` its live one. */
const PUMP =
  'echo $$ > "$1/pid"; { sh "$1/script" 2>&1 >&3 3>&- | cat >> "$0/err"; } 3>&1 | cat >> "$0/out"; rm -rf "$1"';

const foldersOf = (id: string): string => `folder=${LASTING}/commands/${id} live=${VOLATILE}/perdure-output-${id}`;

/** Only one try can make the folder. The second `setsid` forks, where `&` would make the command ignore SIGINT. */
function startScript(id: string, file: string): string {
  return `${foldersOf(id)}
mkdir -p ${LASTING}/commands
if mkdir $folder 2>/dev/null; then
  mkdir $live && mv ${file} $live/script && touch $folder/out $folder/err &&
    setsid setsid sh -c ${quote(PUMP)} $folder $live </dev/null >/dev/null 2>&1 || rm -rf $live
fi
rm -f ${file}`;
}

/** Waits up to about ten seconds for news. It looks for the end first, so that the output after it is complete. */
function pollScript(id: string, [out, err]: number[]): string {
  return `${foldersOf(id)}
exec 2>/dev/null
running() { [ -d $live ] && { ! read -r pid < $live/pid || kill -0 $pid; }; }
looks=0
while running && [ $looks -lt 40 ] && [ $(wc -c < $folder/out) -le ${out} ] && [ $(wc -c < $folder/err) -le ${err} ]; do
  if [ $looks -lt 10 ]; then sleep 0.05; else sleep 0.3; fi
  looks=$((looks + 1))
done
if running; then echo running; else echo ended; fi
tail -c +$((${out} + 1)) $folder/out | head -c ${PIECE_BYTES} | base64; echo ,
tail -c +$((${err} + 1)) $folder/err | head -c ${PIECE_BYTES} | base64`;
}

/** `isWanted` says whether to go on trying while the provider is out of reach. */
export async function holdByPolling(
  remote: Remote,
  id: string,
  script: string,
  isWanted: () => boolean,
): Promise<HeldScript> {
  const file = `${VOLATILE}/perdure-script-${randomUUID()}`;
  await remote.upload([{ path: file, bytes: Buffer.from(script) }]);
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];

  async function patiently(text: string): Promise<string> {
    for (let pauseMs = 250; ; pauseMs = Math.min(2 * pauseMs, LONGEST_RETRY_MS)) {
      try {
        return await remote.exec(text);
      } catch (error) {
        if (!(error instanceof UnavailableError) || !isWanted()) throw error;
        await delay(pauseMs);
      }
    }
  }

  async function follow(): Promise<void> {
    await patiently(startScript(id, file));
    const since = Date.now();
    for (let offsets = [0, 0]; ;) {
      const [, state, out = "", err = ""] = /^(\w+)\n(.*),(.*)$/s.exec(await patiently(pollScript(id, offsets))) ?? [];
      const pieces = [Buffer.from(out, "base64"), Buffer.from(err, "base64")] as const;
      stdout.write(pieces[0]);
      stderr.write(pieces[1]);
      offsets = pieces.map(({ length }, index) => (offsets[index] ?? 0) + length);
      if (pieces.some(({ length }) => length === PIECE_BYTES)) continue;
      if (state === "ended") break;
      // A command that prints all day must not use up the account's requests.
      await delay(Math.min((Date.now() - since) / 20, LONGEST_PAUSE_MS));
    }
    await remote.exec(`${foldersOf(id)}; rm -f $folder/out $folder/err`);
  }

  const end = (): void => [stdout, stderr].forEach((stream) => stream.end());
  const abandon = (): void => void remote.exec(`rm -f ${file}`).then(end, end);
  return { stdout, stderr, release: () => void follow().then(end, end), abandon };
}
