/**
 * `open`, `pathlib` and `os` on top of the file tools. As in CPython, they block every task.
 *
 * Monty has no classes, so an open file is the list of its unread lines, which loops take as it is. What is written is
 * kept until the file closes, the script makes any other call, or the script ends.
 */
export const FILES: string = String.raw`
__writers = {}
# "utf-8" is also how scripts ask for text, so a file that was read as text and is written back keeps its encoding.
__read_as_text = set()

def __lines_of(text):
    end = "\n" if isinstance(text, str) else b"\n"
    lines = text.split(end)
    return [line + end for line in lines[:-1]] + ([lines[-1]] if lines[-1] else [])

# What a file in this encoding starts with.
def __mark_of(encoding):
    name = (encoding or "utf-8").lower().replace("_", "-")
    if name not in ("utf-8", "utf8", "ascii", "utf-8-sig"):
        raise ValueError(f"Text is UTF-8 here, not {encoding}. Convert it with iconv through shell.")
    return "\ufeff" if name == "utf-8-sig" else ""

# The text as the encoding can hold it. Other characters are refused, left out or replaced, as errors says.
def __fitted(text, encoding, errors, replacement):
    if errors not in (None, "strict", "ignore", "replace"):
        raise ValueError(f'errors="{errors}" is not available. Use "strict", "ignore" or "replace".')
    if (encoding or "").lower() != "ascii" or text.isascii():
        return text
    if errors in (None, "strict"):
        raise ValueError('The text is not ASCII. Use encoding="utf-8".')
    return "".join([c if c.isascii() else replacement if errors == "replace" else "" for c in text])

def __with_line_ends(data, newline):
    return data.replace("\n", newline) if newline else data

def __write(path, data, append=False, overwrite=True, encoding=None):
    args = {"path": str(path), "content": data}
    if isinstance(data, bytes):
        args["encoding"] = "base64"
    elif encoding and not append and str(path) not in __read_as_text:
        args["encoding"] = "utf-8"
    if append:
        args["append"] = True
    else:
        args["overwrite"] = overwrite
    __block_on("write_file", args)

def __method_read_text(path, encoding=None, errors=None, newline=None):
    mark = __mark_of(encoding)
    __read_as_text.add(str(path))
    text = __fitted(__call_now("read_file", {"path": str(path)}).removeprefix(mark), encoding, errors, "\ufffd")
    return text if newline is not None else text.replace("\r\n", "\n").replace("\r", "\n")

def __method_read_bytes(path):
    return __host("bytes", __call_now("read_file", {"path": str(path), "encoding": "base64"}))

def __method_write_text(path, data, encoding=None, errors=None, newline=None):
    __flush()
    __write(path, __mark_of(encoding) + __with_line_ends(__fitted(data, encoding, errors, "?"), newline), encoding=encoding)
    return len(data)

def __method_write_bytes(path, data):
    __flush()
    __write(path, data)
    return len(data)

def __builtin_open(file, mode="r", encoding=None, errors=None, newline=None):
    if mode.replace("b", "").replace("t", "") not in ("r", "w", "a", "x"):
        raise ValueError(f'open: mode "{mode}" is not available. Use "r", "w", "a" or "x", with "b" for bytes.')
    if "b" in mode and (encoding or errors or newline is not None):
        raise ValueError("open: a binary file takes no encoding, errors or newline.")
    if "r" in mode:
        if newline not in (None, "", "\n"):
            raise ValueError('open: lines that are read end at "\\n" here. Use newline="", and split the text.')
        if "b" in mode:
            return __lines_of(__method_read_bytes(file)) or [b""]
        text = __method_read_text(file, encoding, errors, newline)
        # Monty's own splitlines knows just the three line ends that a file has.
        return text.splitlines(True) if newline == "" else __lines_of(text)
    handle = []
    mark = __mark_of(encoding)
    parts = [mark] if mark and not ("a" in mode and __method_exists(file)) else []
    empty = b"" if "b" in mode else ""
    state = {"append": "a" in mode}
    def flush():
        data = __with_line_ends(empty.join(parts), newline)
        append = state["append"]
        parts.clear()
        state["append"] = True
        __write(file, data, append, "x" not in mode, encoding)
    def add(data):
        parts.append(__fitted(data, encoding, errors, "?"))
    __writers[id(handle)] = (handle, add, flush, type(empty))
    __unflushed[id(handle)] = flush
    return handle

__method_open = __builtin_open

def __method_write(file, data):
    if id(file) not in __writers:
        raise OSError("The file is not open for writing.")
    handle, add, flush, kind = __writers[id(file)]
    if not isinstance(data, kind):
        raise TypeError(f"write() argument must be {kind.__name__}, not {type(data).__name__}")
    add(data)
    __unflushed[id(file)] = flush
    return len(data)

def __method_writelines(file, lines):
    for line in lines:
        __method_write(file, line)

def __method_read(file, size=-1):
    empty = file[0][:0] if file else ""
    if size < 0:
        return empty.join(__method_readlines(file))
    count = 0
    taken = 0
    while count < len(file) and taken < size:
        taken += len(file[count])
        count += 1
    data = empty.join(file[:count])
    rest = ([data[size:]] if taken > size else []) + file[count:]
    file.clear()
    # A file is known to be binary by the type of its lines, so an exhausted one keeps an empty line of bytes.
    file.extend(rest or ([empty] if empty == b"" else []))
    return data[:size]

def __method_readline(file):
    return file.pop(0) if file else ""

def __readline_backwards(file):
    return file.pop() if file else ""

def __method_readlines(file):
    lines = list(file)
    file.clear()
    return lines

def __method_flush(file):
    __flush()

def __method_close(file):
    __writers.pop(id(file), None)
    __flush()

def __json_load(file):
    return __json.loads(__method_read(file))

def __json_dump(value, file, **options):
    __method_write(file, __json_dumps(value, **options))

def __type_of(path):
    try:
        return __call_now("stat", {"path": str(path)})["type"]
    except (FileNotFoundError, NotADirectoryError):
        return None

def __method_exists(path):
    return __type_of(path) is not None

def __method_is_file(path):
    return __type_of(path) == "file"

def __method_is_dir(path):
    return __type_of(path) == "directory"

def __method_stat(path):
    return __host("stat", __call_now("stat", {"path": str(path)}))

def __os_listdir(path="."):
    return [entry["name"] for entry in __call_now("list_directory", {"path": str(path)})]

def __method_iterdir(path):
    return [path.joinpath(name) for name in __os_listdir(path)]

def __os_walk(top):
    try:
        entries = __call_now("list_directory", {"path": str(top)})
    except (FileNotFoundError, NotADirectoryError):
        return []
    folders = [entry["name"] for entry in entries if entry["type"] == "directory"]
    found = [(str(top), folders, [entry["name"] for entry in entries if entry["type"] != "directory"])]
    for name in folders:
        found.extend(__os_walk(__os_path_join(top, name)))
    return found

def __method_glob(path, pattern):
    try:
        found = __call_now("glob", {"pattern": pattern, "path": str(path), "gitignore": False, "folders": True})
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [__Path(name) for name in found]

def __method_rglob(path, pattern):
    return __method_glob(path, "**/" + pattern)

def __method_mkdir(path, mode=0o777, parents=False, exist_ok=False):
    if not exist_ok and __method_exists(path):
        raise FileExistsError(f"{path} already exists")
    parent = __Path(str(path)).parent
    if not parents and not __method_exists(parent):
        raise FileNotFoundError(f"{parent} does not exist. Use parents=True, or os.makedirs.")
    if mode == 0o777:
        return __call_now("mkdir", {"path": str(path)})
    # The mode is for the last folder alone.
    if parents and not __method_exists(parent):
        __call_now("mkdir", {"path": str(parent)})
    __call_now("mkdir", {"path": str(path), "mode": mode})

def __os_makedirs(name, mode=0o777, exist_ok=False):
    __method_mkdir(name, mode, True, exist_ok)

def __method_unlink(path, missing_ok=False):
    kind = __type_of(path)
    if kind == "directory":
        raise IsADirectoryError(f"{path} is a folder")
    if kind is not None or not missing_ok:
        __call_now("remove", {"path": str(path)})

def __method_rmdir(path):
    if __method_is_file(path):
        raise NotADirectoryError(f"{path} is not a folder")
    __call_now("remove", {"path": str(path)})

def __method_chmod(path, mode):
    __call_now("chmod", {"path": str(path), "mode": mode})

def __method_rename(path, target):
    __call_now("move", {"from": str(path), "to": str(target)})
    return __Path(str(target))

def __method_relative_to(path, other):
    start = __Path(str(other)).parts
    if path.parts[:len(start)] != start:
        raise ValueError(f"{path} is not in {other}")
    return __Path(*path.parts[len(start):])

def __os_path_join(first, *rest):
    joined = str(first)
    for part in [str(part) for part in rest]:
        if part.startswith("/"):
            joined = part
        else:
            joined = joined + ("/" if joined and not joined.endswith("/") else "") + part
    return joined

def __os_path_basename(path):
    return str(path).rpartition("/")[2]

def __os_path_dirname(path):
    head, slash, name = str(path).rpartition("/")
    return head.rstrip("/") or head + slash

def __os_path_splitext(path):
    if "." not in __os_path_basename(path).lstrip("."):
        return (str(path), "")
    stem, dot, extension = str(path).rpartition(".")
    return (stem, dot + extension)

def __os_path_getsize(path):
    return __method_stat(path).st_size

__os_remove = __method_unlink
__os_unlink = __method_unlink
__os_rmdir = __method_rmdir
__os_rename = __method_rename
__os_mkdir = __method_mkdir
__os_chmod = __method_chmod
__os_stat = __method_stat
__os_path_exists = __method_exists
__os_path_isfile = __method_is_file
__os_path_isdir = __method_is_dir
`;
