// The Python that runs around a script. It needs 3.8 or later, and nothing but the standard library.
//
// The files of the channel: the worker writes `main` and `program` before the start. The process writes `call.N`, and waits
// for `result.N`. Last of all it writes `end`.

export const CHANNEL_VARIABLE = "PERDURE_CHANNEL";

/** A `.venv` that was made for another Python, as the host's is in a container, has no packages for this one. */
export const LAUNCHER: string = `exec 2>&1
if .venv/bin/python -c 'import os, sys, sysconfig; sys.exit(not os.path.isdir(sysconfig.get_path("purelib")))' 2>/dev/null
then export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"; fi
exec python3 - < "$${CHANNEL_VARIABLE}"main`;

/** The modules are real files, so that tracebacks, `help` and `multiprocessing` find them. */
export const MAIN: string = String.raw`
import json, os, sys, tempfile

channel = os.environ.pop("${CHANNEL_VARIABLE}")
with open(channel + "program", encoding="utf-8") as file:
    program = json.load(file)
os.makedirs(os.environ["PERDURE_SCRATCH"], exist_ok=True)
folder = tempfile.mkdtemp(prefix=".script-", dir=os.environ["PERDURE_SCRATCH"])
os.mkdir(folder + "/modules")
for name, text in program["files"].items():
    with open(folder + "/" + name, "w", encoding="utf-8") as file:
        file.write(text)
sys.path[:1] = [folder + "/modules", os.getcwd()] + [path for path in sys.path[:1] if path]

import _perdure
_perdure.run(channel, folder, program["input"])
`;

const VALUES = String.raw`
def to_json(value, otherwise):
    """What JSON cannot hold exactly becomes text, and a missing number becomes null."""
    def convert(item):
        return to_json(item, otherwise)

    kind = type(value)
    if value is None or kind in (str, bool):
        return value
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, enum.Enum):
        return convert(value.value)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**53 else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (str, decimal.Decimal, os.PathLike, uuid.UUID)):
        return str(value)
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        keys = [to_json(key, str) for key in value]
        return {key if isinstance(key, str) else json.dumps(key): convert(item) for key, item in zip(keys, value.values())}
    if isinstance(value, (list, tuple, range, collections.deque, Set, ValuesView)):
        return [convert(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: convert(getattr(value, field.name)) for field in dataclasses.fields(value)}

    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and isinstance(value, pandas.DataFrame):
        return convert(rows_of(value, pandas))
    if pandas and isinstance(value, pandas.Series):
        # A dict would keep only one value of each label.
        return convert(value.to_dict() if value.index.is_unique else list(value.items()))
    if pandas and isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return convert(list(value))
    if pandas and isinstance(value, (pandas.Period, pandas.Interval)):
        return str(value)
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        # In nanoseconds, a time would become a bare number.
        exact = {"M": "datetime64[us]", "m": "timedelta64[us]", "f": "float64"}.get(value.dtype.kind)
        return convert((value.astype(exact) if exact else value).tolist())
    return otherwise(value)

def rows_of(frame, pandas):
    """A row keeps only one value for each name, so a name that repeats gets a number, as in read_csv."""
    names, taken = frame.index.names, set()
    def unique(name):
        numbered = (f"{name}.{number}" if number else name for number in range(len(taken) + 1))
        found = next(each for each in numbered if each not in taken)
        taken.add(found)
        return found

    if not frame.columns.is_unique:
        frame = frame.copy()
        frame.columns = [unique(name) for name in frame.columns]
    taken.update(frame.columns)
    is_row_number = names == [None] and pandas.api.types.is_integer_dtype(frame.index)
    is_column = all(name in taken and frame.index.get_level_values(level).equals(pandas.Index(frame[name])) for level, name in enumerate(names))
    if not (is_row_number or is_column):
        frame = frame.rename_axis([None if name is None else unique(name) for name in names]).reset_index()
    return frame.to_dict("records")

def refuse(value):
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON. Convert it first.")
`;

const CALLS = String.raw`
MAX_MESSAGE_BYTES = 32 * 2**20

class Failure(Exception):
    name = code = None

class ToolError(Failure):
    """A call failed. See its name and code."""

class Denied(ToolError):
    """Policy or a person refused the call, so it did not run."""

class OutcomeUnknown(Failure):
    """The call may or may not have taken effect. It is no ToolError, so that a loop which retries those stops."""

class StillRunning(Failure):
    """The command runs on. Wait for it with process.wait."""

class NextLap(BaseException):
    pass

EXCEPTIONS = {kind.__name__: kind for kind in (Denied, OutcomeUnknown, StillRunning)}
for code, kind in [("ENOENT", FileNotFoundError), ("EEXIST", FileExistsError), ("EISDIR", IsADirectoryError), ("ENOTDIR", NotADirectoryError)]:
    EXCEPTIONS[code] = type("ToolError", (ToolError, kind), {})

channel = owner = None
calls = 0
has_failed = False
numbering = threading.Lock()

def send(name, message):
    text = json.dumps(message, separators=(",", ":"))
    if len(text) > MAX_MESSAGE_BYTES:
        raise ValueError(f"That is over {MAX_MESSAGE_BYTES // 2**20} MB of JSON. Write large data to a file.")
    with open(channel + name + ".part", "w") as file:
        file.write(text)
    os.replace(channel + name + ".part", channel + name)

def receive(name):
    since = time.monotonic()
    while not os.path.exists(channel + name):
        # The channel has closed, so no answer will come.
        if not os.path.exists(channel + "program"):
            os._exit(1)
        time.sleep(min(0.001 + (time.monotonic() - since) / 20, 0.25))
    with open(channel + name, encoding="utf-8") as file:
        return json.load(file)

def call(name, arguments):
    global calls
    if os.getpid() != owner:
        raise RuntimeError(f"{name}: only the script's own process can call tools. Use threads.")
    if has_failed:
        raise RuntimeError(f"{name}: the script has failed, and starts no more calls.")
    args = to_json({key: value for key, value in arguments.items() if value is not ...}, refuse)
    sys.__stdout__.closed or sys.__stdout__.flush()
    with numbering:
        number = calls
        send(f"call.{number}", {"name": name, "args": args, "hasThreads": threading.active_count() > 1})
        calls += 1
    outcome = receive(f"result.{number}")
    os.remove(f"{channel}call.{number}")
    os.remove(f"{channel}result.{number}")
    if outcome["ok"]:
        return outcome["value"]
    info = outcome["error"]
    error = EXCEPTIONS.get(info["name"], EXCEPTIONS.get(info.get("code"), ToolError))(info["message"])
    error.name, error.code = info["name"], info.get("code")
    raise error

def unless_none(value):
    return ... if value is None else value

def namespace(name):
    return lambda members: sys.modules.setdefault(name, members)

def sleep(ms: float) -> None:
    """Wait for any length of time."""
    call("sleep", {"ms": ms})

def store(key: str, value) -> None:
    """Keep a value, as JSON, for later scripts."""
    call("store", {"key": key, "format": "json", "data": json.dumps(to_json(value, refuse))})

def load(key: str):
    """Read a stored value. None if there is none."""
    found = call("load", {"key": key})
    if found and found["format"] != "json":
        raise ValueError(f"load: {key} was stored by another language. Pass data between languages in a file.")
    return found and json.loads(found["data"])

def stored() -> list:
    """List the stored keys."""
    return call("stored", {})

def continue_with(input=None) -> None:
    """End the script, and start its source afresh with this input."""
    raise NextLap(to_json(input, refuse))
`;

const RUN = String.raw`
VALUE = "__value__"

def compile_script(path):
    """Keeps the last expression's value, also from under a test of __name__."""
    with open(path, encoding="utf-8") as file:
        tree = ast.parse(file.read(), path)
    body = tree.body
    while body and isinstance(body[-1], ast.If) and "__name__" in ast.dump(body[-1].test):
        body = body[-1].body
    if body and isinstance(body[-1], ast.Expr):
        body[-1] = ast.copy_location(ast.Assign([ast.Name(VALUE, ast.Store())], body[-1].value), body[-1])
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)

def failure_of(error, folder, path):
    """Prints the traceback as Python would, less the frames of these modules."""
    report = traceback.TracebackException.from_exception(error)
    lines = [frame.lineno for frame in report.stack if frame.filename == path]
    link = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(folder + "/modules/")]
        link = link.__cause__ or link.__context__
    if not isinstance(error, SystemExit):
        os.write(2, "".join(report.format()).replace(folder + "/", "").encode(errors="backslashreplace"))

    info = {"name": type(error).__name__, "message": str(error)[:100_000]}
    if isinstance(error, Failure) and error.name:
        info.update(name=error.name, **({} if error.code is None else {"code": error.code}))
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        info["message"] = f"The script exited with code {error.code}."
    if isinstance(error, SyntaxError) and error.filename == path:
        info["message"], lines = error.msg, [error.lineno]
    return {"ok": False, "error": {**info, **({"line": lines[-1]} if lines else {})}}

def end_of(path, input):
    script = types.ModuleType("__main__")
    vars(script).update({"__file__": path, "input": input, VALUE: None})
    sys.modules["__main__"], sys.argv = script, [path]
    try:
        exec(compile_script(path), vars(script))
    except NextLap as lap:
        return {"ok": True, "value": None, "next": {"input": lap.args[0]}}
    except SystemExit as exit:
        if exit.code not in (None, 0):
            raise
    return {"ok": True, "value": to_json(vars(script).get(VALUE), repr)}

def run(prefix, folder, input):
    global channel, owner, has_failed
    channel, owner = prefix, os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, ignore_errors=True))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    # There is no screen, and a sandbox may have no home to write in.
    os.environ.setdefault("MPLBACKEND", "Agg")
    if not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ.setdefault("MPLCONFIGDIR", os.environ["PERDURE_SCRATCH"] + "/.matplotlib")

    path = folder + "/script.py"
    try:
        end = end_of(path, input)
        if os.getpid() == owner:
            send("end", end)
    except BaseException as error:
        # A fork ends as any Python process does.
        if os.getpid() != owner:
            raise
        has_failed = True
        send("end", failure_of(error, folder, path))
`;

/** The module `_perdure`. */
export const RUNTIME: string = `import ast, atexit, base64, collections, dataclasses, datetime, decimal, enum, json, math, os, shutil, sys
import threading, time, traceback, types, uuid
from collections.abc import Mapping, Set, ValuesView
${VALUES}${CALLS}${RUN}`;
