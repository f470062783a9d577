/**
 * `re`, on Monty's engine, which has Rust's syntax and compiles a pattern anew at each call.
 *
 * A pattern is a dict with the compiled translation in it. A match is Monty's own, or where that cannot be had, a dict of
 * its groups by number and name. Under `None` that has a match in a piece of the text, and where the piece starts.
 */
export const REGEX: string = String.raw`
__re_NOFLAG = 0
__re_I = 2
__re_IGNORECASE = 2
__re_M = 8
__re_MULTILINE = 8
__re_S = 16
__re_DOTALL = 16
__re_U = 32
__re_UNICODE = 32
__re_X = 64
__re_VERBOSE = 64
__re_A = 256
__re_ASCII = 256
__re_error = __re.error
__re_PatternError = __re.error

def __re_escape(pattern):
    return __re.escape(pattern)

def __translated_escape(token, flags, in_class):
    letter = token[1:]
    if letter[0] == "0" or (letter.isdigit() and (in_class or len(letter) == 3)):
        return "\\x{" + f"{__parsed_int(letter, 8):x}" + "}"
    classes = {"w": "0-9A-Za-z_", "d": "0-9", "s": r" \t-\r"} if flags & __re_ASCII else {"w": r"\p{L}\p{N}_"}
    ranges = classes.get(letter.lower())
    if ranges:
        return f"[{'^' if letter.isupper() else ''}{ranges}]"
    if flags & __re_ASCII and letter in "bB" and not in_class:
        word = "[0-9A-Za-z_]"
        return f"(?{':' if letter == 'b' else '!'}(?<={word})(?!{word})|(?<!{word})(?={word}))"
    if letter.isascii() and letter.isalnum():
        return r"\z" if letter == "Z" else token
    return "\\x{" + f"{ord(letter):x}" + "}"

def __translated_class(token, flags):
    start = "[^" if token[1] == "^" else "["
    escape = r"\\[0-7]{1,3}|\\x..|\\u.{4}|\\U.{8}|\\.|."
    parts = []
    for low, high in __native(f"(?s)({escape})(?:-({escape}))?").findall(token[len(start):-1]):
        ends = [end if end[0] == "\\" or end.isalnum() else "\\" + end for end in (low, high) if end]
        parts.append("-".join([__translated_escape(end, flags, True) if end[0] == "\\" else end for end in ends]))
    return start + "".join(parts) + "]"

def __translated(pattern, flags):
    comment = r"#[^\n]*|" if flags & __re_VERBOSE else ""
    parts = []
    for token in __native(r"(?s)\\0[0-7]{0,2}|\\[0-7]{3}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|" + comment + ".").findall(pattern):
        if flags & __re_VERBOSE and (token[0] == "#" or token.isspace()):
            continue
        if token == "$" and not flags & __re_MULTILINE:
            # In Python it also matches before a last line break.
            token = r"(?=$|\n\z)"
        elif len(token) > 1:
            token = __translated_class(token, flags) if token[0] == "[" else __translated_escape(token, flags, False)
        parts.append(token)
    return "".join(parts)

__patterns = {}

def __re_compile(pattern, flags=0):
    if type(pattern) is dict:
        return pattern
    key = (pattern, flags)
    if key not in __patterns:
        if type(pattern) is not str:
            raise TypeError("first argument must be string or compiled pattern")
        # Compiled patterns are large, and outside the memory that Monty counts.
        if len(__patterns) >= 512:
            __patterns.clear()
        letters, rest = __native(r"(?s)(?:\(\?([aimsux]+)\))?(.*)").match(pattern).groups()
        for letter in letters or "":
            flags |= {"a": __re_A, "i": __re_I, "m": __re_M, "s": __re_S, "u": __re_U, "x": __re_X}[letter]
        native = __re.compile(__translated(rest, flags), flags & (__re_I | __re_M | __re_S))
        __patterns[key] = {"pattern": pattern, "flags": flags, "native": native, "may_be_empty": native.search("") is not None}
    return __patterns[key]

def __attribute_pattern(pattern):
    return pattern["pattern"]

def __attribute_flags(pattern):
    return pattern["flags"] if pattern["flags"] & __re_ASCII else pattern["flags"] | __re_UNICODE

def __re_match(pattern, string, flags=0):
    return __re_compile(pattern, flags)["native"].match(string)

def __re_fullmatch(pattern, string, flags=0):
    return __re_compile(pattern, flags)["native"].fullmatch(string)

def __re_search(pattern, string, flags=0):
    return __re_compile(pattern, flags)["native"].search(string)

def __placed(match, offset):
    return {**dict(enumerate((match.group(), *match.groups()))), **match.groupdict(), None: (match, offset)}

# The pattern's match at the start of "text", given what comes before it.
def __match_after(pattern, before, text):
    native = pattern["native"]
    if not before:
        return native.match(text)
    if len(before) not in pattern:
        pattern[len(before)] = __re.compile(r"(?<=\A(?s:.){" + str(len(before)) + "})(?:" + native.pattern + ")", native.flags)
    return pattern[len(before)].search(before + text)

# The text of each match. findall gives only groups, so the pattern is put in one, which moves the others' numbers up.
def __matched_texts(pattern, string):
    if "grouped" not in pattern:
        native = pattern["native"]
        tokens = __native(r"(?s)\\([1-9][0-9]?)|(\\.|.)").findall(native.pattern)
        pattern["grouped"] = __re.compile("(" + "".join([other or f"\\{int(n) + 1}" for n, other in tokens]) + ")", native.flags)
    return [found if type(found) is str else found[0] for found in pattern["grouped"].findall(string)]

# Each match with the text before it, and then the text after the last.
def __scanned(pattern, string):
    native = pattern["native"]
    # Monty's split leaves out the groups.
    gaps = native.split(string)
    # Each of Monty's matches holds a copy of the whole text, and it skips an empty match that follows another.
    if len(gaps) * len(string) < 2000000 and not pattern["may_be_empty"]:
        return list(zip(gaps, native.finditer(string))), gaps[-1]
    pieces = [piece for pair in zip(gaps, __matched_texts(pattern, string)) for piece in pair] + gaps[-1:]
    found, at, seen = [], 0, ""
    reach = 32 if "(?<" in native.pattern else 1
    for index in range(1, len(pieces), 2):
        gap, text = pieces[index - 1], pieces[index]
        ahead = "".join([piece[:500] for piece in pieces[index + 1:index + 9]])[:500]
        at += len(gap)
        seen = (seen + gap[-reach:])[-reach:]
        match = __match_after(pattern, seen, text + ahead)
        if not match or match.group() != text:
            raise NotImplementedError("This pattern looks too far around its matches for so long a text. Apply it to one line at a time.")
        found.append((gap, __placed(match, at - len(seen))))
        at += len(text)
        seen = (seen + text)[-reach:]
        if text and pattern["may_be_empty"] and (pieces[index + 1] or index + 2 == len(pieces)):
            match = __match_after(pattern, seen, ahead)
            if match and not match.group():
                found.append(("", __placed(match, at - len(seen))))
    return found, pieces[-1]

def __re_finditer(pattern, string, flags=0):
    return [match for gap, match in __scanned(__re_compile(pattern, flags), string)[0]]

def __re_findall(pattern, string, flags=0):
    pattern = __re_compile(pattern, flags)
    if not pattern["may_be_empty"]:
        return pattern["native"].findall(string)
    found = [__method_re_groups(match, "") or (match[0],) for match in __re_finditer(pattern, string)]
    return [groups if len(groups) > 1 else groups[0] for groups in found]

# As __scanned, for the first "count" matches if that is not 0.
def __scanned_up_to(pattern, string, count):
    found, rest = __scanned(pattern, string)
    if count == 0 or count >= len(found):
        return found, rest
    return (found[:count], string[__method_re_end(found[count - 1][1]):]) if count > 0 else ([], string)

def __re_split(pattern, string, maxsplit=0, flags=0):
    pattern = __re_compile(pattern, flags)
    if "(" not in pattern["pattern"] and not pattern["may_be_empty"] and maxsplit == 0:
        return pattern["native"].split(string)
    found, rest = __scanned_up_to(pattern, string, maxsplit)
    return [part for gap, match in found for part in (gap, *__method_re_groups(match))] + [rest]

def __method_re_expand(match, template):
    escapes = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b", "0": "\0", "\\": "\\"}
    parts = []
    for text, number, name, letter in __native(r"(?s)([^\\]+)|\\([1-9][0-9]?)|\\g<([^>]+)>|\\(.?)").findall(template):
        group = number or name
        if group:
            text = match[int(group) if group.isdigit() else group] or ""
        elif not text:
            if letter not in escapes and (not letter or (letter.isascii() and letter.isalpha())):
                raise __re_error(f"bad escape \\{letter}")
            text = escapes.get(letter, "\\" + letter)
        parts.append(text)
    return "".join(parts)

def __re_subn(pattern, repl, string, count=0, flags=0):
    found, rest = __scanned_up_to(__re_compile(pattern, flags), string, count)
    parts = [gap + (__method_re_expand(match, repl) if type(repl) is str else repl(match) or "") for gap, match in found]
    return ("".join(parts) + rest, len(found))

def __re_sub(pattern, repl, string, count=0, flags=0):
    pattern = __re_compile(pattern, flags)
    # Monty's own sub takes quadratic time on text that is not ASCII.
    if type(repl) is str and "\\" not in repl and not pattern["may_be_empty"] and count == 0:
        return repl.join(pattern["native"].split(string))
    return __re_subn(pattern, repl, string, count)[0]

def __method_re_match(pattern, string):
    return pattern["native"].match(string)

def __method_re_fullmatch(pattern, string):
    return pattern["native"].fullmatch(string)

def __method_re_search(pattern, string):
    return pattern["native"].search(string)

__method_re_findall = __re_findall
__method_re_finditer = __re_finditer
__method_re_sub = __re_sub
__method_re_subn = __re_subn

def __method_re_split(owner, *args, **options):
    return __re_split(owner, *args, **options) if type(owner) is dict else owner.split(*args, **options)

def __own(match):
    return match[None][0] if type(match) is dict else match

def __method_re_group(match, *groups):
    return __own(match).group(*groups)

def __method_re_groups(match, default=None):
    groups = __own(match).groups()
    return groups if default is None else tuple([default if group is None else group for group in groups])

def __method_re_groupdict(match, default=None):
    return __own(match).groupdict(default)

def __method_re_span(match, group=0):
    if type(group) is str:
        raise NotImplementedError("A group's position is found by its number here. Write: m.span(1)")
    start, end = __own(match).span(group)
    offset = match[None][1] if type(match) is dict and start >= 0 else 0
    return (start + offset, end + offset)

def __method_re_start(match, group=0):
    return __method_re_span(match, group)[0]

def __method_re_end(match, group=0):
    return __method_re_span(match, group)[1]
`;
