/** Format specs, for f-strings, `format`, `str.format` and `%`. Only Monty's `.Nf` and `.Ne` are relied on. */
export const FORMAT: string = String.raw`
__specs = {}

def __spec_parts(spec):
    if spec not in __specs:
        found = __native(r"(?s)(?:(.)?([<>=^]))?([-+ ])?(z)?(#)?(0)?([0-9]*)([,_])?(?:\.([0-9]+))?([a-zA-Z%])?").fullmatch(spec)
        if not found:
            raise ValueError(f"Invalid format specifier '{spec}'")
        __specs[spec] = found.groups()
    return __specs[spec]

def __padded(text, fill, align, width):
    room = max(0, width - len(text))
    before = room if align == ">" else room // 2 if align == "^" else 0
    return fill * before + text + fill * (room - before)

def __grouped(digits, separator, size):
    first = len(digits) % size or size
    return separator.join([digits[:first]] + [digits[at:at + size] for at in range(first, len(digits), size)])

# The number is not negative.
def __float_digits(number, kind, precision, alternate):
    if not __math.isfinite(number) or (kind is None and precision is None):
        return __float_text(number)
    places = 6 if precision is None else int(precision)
    if kind in ("f", "%"):
        return f"{number:.{places}f}" + ("." if alternate and not places else "")
    if kind == "e":
        return f"{number:.{places}e}"
    places = max(places, 1) - 1
    digits, e, exponent = f"{number:.{places}e}".partition("e")
    if -4 <= int(exponent) < (places + 1 if kind else places):
        digits, e, exponent = f"{number:.{places - int(exponent)}f}", "", ""
    if "." in digits and not alternate:
        digits = digits.rstrip("0").rstrip(".")
    return digits + (".0" if not kind and not e and "." not in digits else "") + e + exponent

def __builtin_format(value, spec=""):
    if not spec:
        return __new_str(value)
    if isinstance(value, __datetime.date):
        return __method_strftime(value, spec)
    if not isinstance(value, (str, int, float)):
        raise TypeError(f"unsupported format string passed to {type(value).__name__}.__format__")
    fill, align, sign, unsigned_zero, alternate, zero, width, separator, precision, kind = __spec_parts(spec)
    fill = fill or zero or " "
    width = int(width or 0)
    if kind and kind not in ("s" if type(value) is str else "eEfFgGn%" if type(value) is float else "bcdoxXneEfFgG%"):
        raise ValueError(f"Unknown format code '{kind}' for object of type '{type(value).__name__}'")
    if type(value) is str:
        if sign or separator or alternate or align == "=":
            raise ValueError(f"The format specifier '{spec}' is for numbers, and this is a str")
        return __padded(value[:int(precision)] if precision else value, fill, align or "<", width)
    prefix, size, rest = "", 3, ""
    if type(value) is float or (kind and kind in "eEfFgG%"):
        number = __new_float(value) * (100 if kind == "%" else 1)
        digits = __float_digits(abs(number), kind and kind.lower(), precision, alternate) + ("%" if kind == "%" else "")
        negative = repr(number)[0] == "-" and not (unsigned_zero and not digits.strip("0.%"))
        rest = digits.lstrip("0123456789")
        whole = digits.removesuffix(rest)
    elif precision:
        raise ValueError("Precision not allowed in integer format specifier")
    else:
        number = int(value)
        negative = number < 0
        whole = chr(number) if kind == "c" else str(abs(number))
        if kind and kind in "boxX":
            whole = (bin(abs(number)) if kind == "b" else oct(abs(number)) if kind == "o" else hex(abs(number)))[2:]
            prefix, size = "0" + kind if alternate else "", 4
    if kind and kind.isupper():
        whole, rest = whole.upper(), rest.upper()
    prefix = ("-" if negative else sign if sign in ("+", " ") else "") + prefix
    align = align or ("=" if zero else ">")
    if separator and whole:
        while fill == "0" and align == "=" and len(prefix + __grouped(whole, separator, size) + rest) < width:
            whole = "0" + whole
        whole = __grouped(whole, separator, size)
    if align == "=":
        return prefix + __padded(whole + rest, fill, ">", width - len(prefix))
    return __padded(prefix + whole + rest, fill, align, width)

def __converted(value, conversion):
    return __builtin_repr(value) if conversion == "r" else __builtin_ascii(value) if conversion == "a" else __new_str(value)

def __filled_in(template, values, named, unused):
    parts = []
    field = r"\{([^{}!:.\[]*)((?:\.\w+|\[[^\]]*\])*)(?:!([rsa]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}"
    for text, brace, name, path, conversion, spec, stray in __native(r"([^{}]+)|(\{\{|\}\})|" + field + "|([{}])").findall(template):
        if stray:
            raise ValueError(f"Single '{stray}' encountered in format string")
        if text or brace:
            parts.append(text or brace[0])
            continue
        value = values[int(name)] if name.isdigit() else __item(named, name) if name else unused.pop()
        for attribute, key in __native(r"\.(\w+)|\[([^\]]*)\]").findall(path):
            if attribute:
                raise NotImplementedError("format cannot read an attribute here. Write an f-string.")
            value = __item(value, int(key) if key.isdigit() else key)
        spec = __filled_in(spec, values, named, unused) if "{" in spec else spec
        parts.append(__builtin_format(__converted(value, conversion) if conversion else value, spec))
    return "".join(parts)

def __method_format(__template, *__values, **__named):
    return __filled_in(__template, __values, __named, list(reversed(__values)))

def __method_format_map(template, named):
    return __filled_in(template, (), named, [])

def __percent_field(value, flags, width, precision, kind):
    align = "<" if "-" in flags or width < 0 else ">"
    if kind in "srac":
        text = chr(value) if kind == "c" and type(value) is int else __converted(value, kind)
        return __padded(text if precision is None else text[:precision], " ", align, abs(width))
    if not isinstance(value, (int, float)):
        raise TypeError(f"%{kind} format: a real number is required, not {type(value).__name__}")
    options = ("+" if "+" in flags else " " if " " in flags else "") + ("#" if "#" in flags else "")
    if kind in "diu":
        value, kind = __new_int(value), "d"
    if precision is not None and kind in "doxX":
        digits = __builtin_format(abs(value), kind)
        return __padded(__builtin_format(value, options + kind).removesuffix(digits) + digits.zfill(precision), " ", align, abs(width))
    start = options + "0" if "0" in flags and align == ">" else align + options
    return __builtin_format(value, f"{start}{abs(width) or ''}{'' if precision is None else f'.{precision}'}{kind}")

def __percent(template, given):
    unused = list(reversed(given)) if type(given) is tuple else [given]
    def take():
        if not unused:
            raise TypeError("not enough arguments for format string")
        return unused.pop()
    parts = []
    field = r"%(\([^)]*\))?([-+ #0]*)(\*|[0-9]*)(\.\*|\.[0-9]*)?[hlL]?(.?)"
    for text, key, flags, width, precision, kind in __native("([^%]+)|" + field).findall(template):
        if text or kind == "%":
            parts.append(text or kind)
            continue
        if not kind or kind not in "sracdiuoxXeEfFgG":
            raise ValueError(f"unsupported format character '{kind}'")
        width = take() if width == "*" else int(width or 0)
        precision = take() if precision == ".*" else int(precision[1:] or 0) if precision else None
        parts.append(__percent_field(__item(given, key[1:-1]) if key else take(), flags, width, precision, kind))
    if unused and type(given) is not dict:
        raise TypeError("not all arguments converted during string formatting")
    return "".join(parts)
`;
