export const USE_CPYTHON =
  'For full Python, write a file and run it: await write_file(path="job.py", content=code), then await shell(command="python3 job.py").';

const USE_GATHER = "Write: results = await asyncio.gather(first(), second())";
const USE_SHELL = 'Write: r = await shell(command="…"), then r["stdout"]';

/** What to write in place of a module, a module's member or a global that scripts lack. */
const REPLACEMENTS: [names: string, hint: string][] = [
  ["subprocess os.system os.popen", USE_SHELL],
  ["os.environ os.getenv", 'Scripts have no environment. Write: r = await shell(command="printenv NAME")'],
  ["os.getcwd os.chdir os.path.abspath", 'Paths are relative to the workspace. Write: Path("folder/file.txt")'],
  ["requests httpx urllib aiohttp http", 'Write: page = await web_fetch(url="https://…")'],
  ["glob fnmatch", 'Write: paths = await glob(pattern="**/*.py")'],
  ["sqlite3", 'Write: rows = await sql(query="SELECT …")'],
  ["shutil", 'Write: await move(from_="a", to="b") or await remove(path="a", recursive=True)'],
  ["collections", "Write: counts[key] = counts.get(key, 0) + 1, or groups.setdefault(key, []).append(item)"],
  ["dataclasses", 'Use a dict: point = {"x": 1, "y": 2}'],
  ["itertools functools", "Write a loop or a list comprehension."],
  ["threading concurrent multiprocessing", USE_GATHER],
  ["asyncio.create_task asyncio.ensure_future asyncio.TaskGroup asyncio.wait asyncio.as_completed", USE_GATHER],
  ["asyncio.Semaphore", "Calls are limited for you. For less at once, gather a slice at a time: items[i:i + 5]"],
  ["sys.exit exit quit", 'Write: return value, or raise RuntimeError("why")'],
  ["sys.argv argparse", 'Arguments are in the global input. Write: input["name"]'],
  ["format", 'Write: f"{value:.2f}"'],
  ["IOError", "Write: OSError"],
  ["true false null", "Write: True, False or None"],
];

export function replacementFor(name: string): string | undefined {
  return REPLACEMENTS.find(([names]) => names.split(" ").includes(name))?.[1];
}

const BY_MESSAGE: [pattern: RegExp, hint: string][] = [
  [/class definitions/, `Use dicts and functions: point = {"x": 1, "y": 2}. ${USE_CPYTHON}`],
  [/match statements/, "Write: if x == 1: … elif x == 2: … else: …"],
  [/yield/, "Collect a list: items.append(x), then return items"],
  [/'del' statement/, "Write: d.pop(key) or items.pop(index)"],
  [/async (for|with|context)/, "Await the call, then loop over its result: for x in await f(): …"],
  [/unpacking target/, "Assign one at a time: held = a[i]; a[i] = a[j]; a[j] = held"],
  [/thousands separator/, 'Leave the comma out: f"{n:.2f}"'],
  [/for %: 'str'|'str' object has no attribute 'format'/, 'Write an f-string: f"{name}: {value:.2f}"'],
  [/for \|: 'dict'/, "Write: {**a, **b}"],
  [
    /^Permission denied: '|attribute '(cwd|home)'/,
    'Paths are relative to the workspace. Write: Path("folder/file.txt")',
  ],
  [/callable replacement/, "Loop over re.finditer(pattern, text), and join the pieces."],
  [/^name '.*' is not defined/, "Set it first. If it belongs to a function two levels out, pass it as an argument."],
  [/coroutine/, "An await is missing. Write: result = await f(…)"],
  [/^'dict' object has no attribute/, 'Results are dicts. Write: r["key"]'],
  [/^'list' object is not an iterator/, "Write: items[0], or for a file f.readline()"],
  [/print\(\) 'file'/, "Write: print(text), or for a file f.write(text)"],
  [/keyword argument 'default'/, "Convert such values first: str(value)"],
  [/external functions are not yet supported/, "Write a list comprehension: [f(x) for x in items]"],
  [/^<lambda>\(\) takes 0 positional/, 'Functions take keywords. Write: await read_file(path="a.txt")'],
];

/** Adds what to write instead, when the message is one of Monty's known refusals. */
export function withHint(message: string): string {
  const hint = BY_MESSAGE.find(([pattern]) => pattern.test(message))?.[1];
  return hint ? `${message.replace(/\.$/, "")}. ${hint}` : message;
}

/** For a syntax error, judged by its line. */
export function syntaxHint(line: string): string {
  if (/^\s*(const|let|var|function) |=>|^\s*\/\//.test(line) || /\(\{\s*\w+:/.test(line)) {
    return 'This is Python, not JavaScript. Write: r = await shell(command="ls")';
  }
  const keyword = /[(,]\s*(from|in|class|for|if|import|as|is|not|global|lambda|with)\s*=/.exec(line)?.[1];
  if (keyword) return `Python reserves "${keyword}". Write: ${keyword}_=…`;
  if (/^\s*print [^(]/.test(line)) return `Write: print(${line.trim().slice(6)})`;
  if (/^\s*(async )?(if|elif|else|for|while|def|try|except|with)\b[^:]*$/.test(line)) return `Write: ${line.trim()}:`;
  return "";
}
