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
  ["collections.OrderedDict", "A dict keeps its order. Write: {}"],
  ["collections.deque", "Use a list: queue.append(item), queue.pop(0)"],
  ["io", "For CSV in a string, write: csv.DictReader(text.splitlines(True)). To write CSV, open a file."],
  ["csv.Sniffer", 'Write: delimiter = max(",;\\t|", key=first_line.count)'],
  ["statistics", "Write: sum(values) / len(values), or for a median, the middle of sorted(values)"],
  ["operator", 'Write: key=lambda row: row["name"]'],
  ["heapq", "Write: sorted(items)[:n]"],
  ["math.fsum math.prod", "Write: sum(values), or a loop"],
  ["math.hypot math.dist", "Write: math.sqrt(dx * dx + dy * dy)"],
  ["datetime.UTC", "Write: timezone.utc"],
  ["datetime.time", "Write: (moment.hour, moment.minute)"],
  ["dataclasses collections.namedtuple", 'Use a dict: point = {"x": 1, "y": 2}'],
  ["itertools functools", "Write a loop or a list comprehension."],
  ["threading concurrent multiprocessing", USE_GATHER],
  ["asyncio.create_task asyncio.ensure_future asyncio.TaskGroup asyncio.wait asyncio.as_completed", USE_GATHER],
  ["asyncio.Semaphore", "Calls are limited for you. For less at once, gather a slice at a time: items[i:i + 5]"],
  ["sys.exit exit quit", 'Write: return value, or raise RuntimeError("why")'],
  ["sys.argv argparse", 'Arguments are in the global input. Write: input["name"]'],
  ["IOError", "Write: OSError"],
  ["true false null", "Write: True, False or None"],
];

export function replacementFor(name: string): string | undefined {
  return REPLACEMENTS.find(([names]) => names.split(" ").includes(name))?.[1];
}

/** Attributes that some value has in CPython, and none has here. */
const MISSING_ATTRIBUTES: [names: string, hint: string][] = [
  ["seek tell", "Open the file again."],
  ["line_num", "Write: for number, row in enumerate(reader, 2):"],
  ["translate maketrans", 'Write: re.sub("[.,!]", "", text), or text.replace(old, new)'],
  ["isprintable", 'Write: re.search(r"[\\x00-\\x1f]", text) is None'],
  ["difference_update intersection_update symmetric_difference_update", "Write: a -= b, a &= b or a ^= b"],
  ["bit_length bit_count", "Count in the text of bin(n)."],
  ["lastgroup lastindex groupindex", "Write: [name for name, text in m.groupdict().items() if text is not None]"],
  ["week", "Write: year, week, weekday = day.isocalendar()"],
  ["combine", "Write: datetime(day.year, day.month, day.day, hour, minute)"],
  [
    "time timetz timetuple utctimetuple ctime tzname",
    'Write: (moment.hour, moment.minute), or moment.strftime("%H:%M")',
  ],
  ["min max", "Write: datetime(1, 1, 1) or datetime(9999, 12, 31)"],
  ["fromordinal fromisocalendar", "Add timedelta(days=n) to a date."],
  ["utcfromtimestamp", "Write: datetime.fromtimestamp(seconds, timezone.utc)"],
  ["cwd home expanduser", 'Paths are relative to the workspace. Write: Path("folder/file.txt")'],
  ["parents", "Write: path.parent.parent"],
  ["is_relative_to", "Write: path.parts[:len(folder.parts)] == folder.parts"],
  ["touch", 'Write: open(path, "a").close()'],
  ["default_factory", "Write: plain = dict(groups)"],
  ["to_bytes from_bytes as_integer_ratio symlink_to readlink samefile lstat", USE_CPYTHON],
];

export function missingAttribute(name: string): string | undefined {
  const hint = MISSING_ATTRIBUTES.find(([names]) => names.split(" ").includes(name))?.[1];
  return hint && `.${name} is not available. ${hint}`;
}

const BY_MESSAGE: [pattern: RegExp, hint: string][] = [
  [/class definitions/, `Use dicts and functions: point = {"x": 1, "y": 2}. ${USE_CPYTHON}`],
  [/match statements/, "Write: if x == 1: … elif x == 2: … else: …"],
  [/yield/, "Collect a list: items.append(x), then return items"],
  [/'del' statement/, "Write: d.pop(key) or items.pop(index)"],
  [/async (for|with|context)/, "Await the call, then loop over its result: for x in await f(): …"],
  [/unpacking target/, "Assign one at a time: held = a[i]; a[i] = a[j]; a[j] = held"],
  [/unsupported operand.*'bool'/, "Write: int(flag)"],
  [/^Permission denied: '/, 'Paths are relative to the workspace. Write: Path("folder/file.txt")'],
  [/^name '.*' is not defined/, "Set it first. If it belongs to a function two levels out, pass it as an argument."],
  [/coroutine/, "An await is missing. Write: result = await f(…)"],
  [/^'dict' object has no attribute/, 'Results are dicts. Write: r["key"]'],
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
