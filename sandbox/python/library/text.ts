/** Values as text. Monty writes floats without exponents (and `inf.0`), and leaves invisible characters unescaped. */
export const TEXT: string = String.raw`
import re as __re
import sys as __sys

__own_patterns = {}

# For the library's own patterns, which are in Monty's syntax. Compiling one takes milliseconds.
def __native(pattern):
    if pattern not in __own_patterns:
        __own_patterns[pattern] = __re.compile(pattern)
    return __own_patterns[pattern]

def __float_text(value):
    if 0.0001 <= abs(value) < 1e16 or value == 0:
        return repr(value)
    if not __math.isfinite(value):
        return f"{value:f}".lower()
    whole, point, fraction = repr(abs(value)).partition(".")
    exponent = len(whole) - 1 if whole != "0" else len(fraction.lstrip("0")) - len(fraction) - 1
    digits = (whole + fraction).strip("0")
    return ("-" if value < 0 else "") + f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{exponent:+03d}"

def __escaped(text, characters):
    for character in set(characters):
        code = ord(character)
        text = text.replace(character, f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}" if code < 65536 else f"\\U{code:08x}")
    return text

def __builtin_repr(value):
    kind = type(value)
    if kind is float:
        return __float_text(value)
    if kind is str:
        text = repr(value)
        return __escaped(text, __native(r"[\p{C}\p{Z}&&[^ ]]").findall(text))
    if kind is dict:
        name, factory, held = __special_dicts.get(id(value), (None, None, None))
        pairs = __ranked(value) if name == "Counter" else value.items()
        text = "{" + ", ".join([f"{__builtin_repr(k)}: {__builtin_repr(v)}" for k, v in pairs]) + "}"
        if name == "Counter":
            return f"Counter({text if value else ''})"
        return f"defaultdict({factory}, {text})" if name else text
    if kind in (list, tuple, set) and value:
        text = ", ".join([__builtin_repr(item) for item in __in_order(value)])
        return f"[{text}]" if kind is list else "{" + text + "}" if kind is set else f"({text}{',' if len(value) == 1 else ''})"
    if kind.__name__ in ("dict_keys", "dict_values", "dict_items"):
        return f"{kind.__name__}({__builtin_repr(list(value))})"
    return repr(value)

def __builtin_ascii(value):
    text = __builtin_repr(value)
    return __escaped(text, [character for character in text if not character.isascii()])

def __new_str(value="", *decoding):
    kind = type(value)
    if kind is str or kind is int:
        return str(value)
    if decoding:
        return __method_decode(value, *decoding)
    return __builtin_repr(value) if kind in (float, list, tuple, set, dict) or kind.__name__.startswith("dict_") else str(value)

def __builtin_print(*values, sep=None, end=None, file=None, flush=False):
    texts = [__new_str(value) for value in values]
    if file is None or file is __sys.stdout or file is __sys.stderr:
        print(*texts, sep=sep, end=end)
    else:
        __method_write(file, (" " if sep is None else sep).join(texts) + ("\n" if end is None else end))

def __method_splitlines(text, keepends=False):
    if type(text) is not str or not any([end in text for end in "\v\f\x1c\x1d\x1e\x85\u2028\u2029"]):
        return text.splitlines(keepends)
    ends = r"\n\r\x0b\x0c\x1c-\x1e\x{85}\x{2028}\x{2029}"
    lines = __native(f"([^{ends}]*)(\\r\\n|[{ends}]|$)").findall(text)
    return [line + end if keepends else line for line, end in lines if line or end]

def __method_casefold(text):
    return "ı".join([part.lower().upper().lower().replace("ς", "σ") for part in text.split("ı")])

def __method_center(text, width, fill=" "):
    room = max(0, width - len(text))
    return (fill * (room // 2 + (room & width & 1)) + text).ljust(width, fill)

def __method_encode(text, encoding="utf-8", errors="strict"):
    return (__mark_of(encoding) + __fitted(text, encoding, errors, "?")).encode()

def __method_decode(data, encoding="utf-8", errors="strict"):
    return __fitted(data.decode().removeprefix(__mark_of(encoding)), encoding, errors, "\ufffd")

def __jsonable(value, default):
    if isinstance(value, dict):
        return {key: __jsonable(item, default) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [__jsonable(item, default) for item in value]
    return value if value is None or isinstance(value, (str, int, float)) else __jsonable(default(value), default)

def __json_dumps(value, default=None, **options):
    return __json.dumps(value if default is None else __jsonable(value, default), **options)
`;
