/** The name under which stored values are kept: JSON in which each list starts with the name of its type. */
const STORE_FORMAT = "python-json";

/** `store`, `load`, `stored` and `continue_with`. Values are packed in Python, because JavaScript cannot tell `2.0` from `2`. */
export const STATE: string = String.raw`
import datetime as __datetime
from pathlib import Path as __Path

__collections = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}

def __pack(value):
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, dict):
        return ["dict"] + [[__pack(k), __pack(v)] for k, v in value.items()]
    for kind, collection in __collections.items():
        if isinstance(value, collection):
            return [kind] + [__pack(item) for item in value]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    if isinstance(value, __Path):
        return ["path", str(value)]
    if isinstance(value, __datetime.datetime):
        return ["datetime", value.isoformat()]
    if isinstance(value, __datetime.date):
        return ["date", value.isoformat()]
    if isinstance(value, __datetime.timedelta):
        return ["timedelta", value.days, value.seconds, value.microseconds]
    raise TypeError(f"store: cannot keep a {type(value).__name__}. Store plain data.")

def __unpack(packed):
    if not isinstance(packed, list):
        return packed
    kind = packed[0]
    if kind == "dict":
        return {__unpack(k): __unpack(v) for k, v in packed[1:]}
    if kind in __collections:
        collection = __collections[kind]
        return collection([__unpack(item) for item in packed[1:]])
    if kind == "bytes":
        return bytes.fromhex(packed[1])
    if kind == "path":
        return __Path(packed[1])
    if kind == "datetime":
        return __datetime.datetime.fromisoformat(packed[1])
    if kind == "date":
        return __datetime.date.fromisoformat(packed[1])
    return __datetime.timedelta(days=packed[1], seconds=packed[2], microseconds=packed[3])

def store(key, value):
    data = __json.dumps(__pack(value), separators=(",", ":"))
    return __tracked("store", __call("store", {"key": key, "format": "${STORE_FORMAT}", "data": data}))

async def __load(key):
    found = await __call("load", {"key": key})
    if found is None:
        return None
    if found["format"] == "json":
        return __json.loads(found["data"])
    if found["format"] != "${STORE_FORMAT}":
        raise ValueError(f"load: {key} was stored by another language. Pass data between languages in a file.")
    return __unpack(__json.loads(found["data"]))

def load(key):
    return __tracked("load", __load(key))

def continue_with(input=None):
    return __tracked("continue_with", __call("continue_with", {"input": input}))

def stored():
    return __tracked("stored", __call("stored", {}))
`;
