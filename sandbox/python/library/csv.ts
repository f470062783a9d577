/** `csv`. A reader is the list of its unread rows, and a writer is a dict of its file and options. */
export const CSV: string = String.raw`
__csv_QUOTE_MINIMAL = 0
__csv_QUOTE_ALL = 1
__csv_QUOTE_NONNUMERIC = 2
__csv_QUOTE_NONE = 3
__csv_Error = RuntimeError

def __dialect(dialect="excel", **options):
    dialects = {"excel": {}, "excel-tab": {"delimiter": "\t"}, "unix": {"lineterminator": "\n", "quoting": __csv_QUOTE_ALL}}
    if dialect not in dialects:
        raise __csv_Error("unknown dialect")
    usual = {
        "delimiter": ",", "quotechar": '"', "escapechar": None, "doublequote": True, "skipinitialspace": False,
        "lineterminator": "\r\n", "quoting": __csv_QUOTE_MINIMAL, "strict": False,
    }
    chosen = {**usual, **dialects[dialect], **options}
    if len(chosen) > len(usual):
        raise TypeError(f"'{list(chosen)[-1]}' is an invalid keyword argument for this function")
    if len(chosen["delimiter"]) != 1:
        raise TypeError('"delimiter" must be a 1-character string')
    return chosen

def __csv_reader(lines, dialect="excel", **options):
    form = __dialect(dialect, **options)
    delimiter, quote, escape = form["delimiter"], form["quotechar"], form["escapechar"]
    quote = None if form["quoting"] == __csv_QUOTE_NONE else quote
    numeric = form["quoting"] == __csv_QUOTE_NONNUMERIC
    is_simple = not (numeric or escape or form["skipinitialspace"])
    marks = "".join(["\\x{" + f"{ord(mark):x}" + "}" for mark in (escape, delimiter, quote) if mark])
    tokens = __native("(?s)" + (marks[:marks.index("}") + 1] + ".|" if escape else "") + f"[^{marks}\\r\\n]+|.")
    # A field is at its "start", "bare", "open" inside quotes, or "closed" just after a quote in them.
    rows, row, field, state = [], [], "", "start"
    for line in lines:
        if type(line) is not str:
            raise __csv_Error(f"iterator should return strings, not {type(line).__name__}")
        body = line.rstrip("\r\n")
        if state != "open" and (not body or (is_simple and (quote or "\n") not in body and "\n" not in body and "\r" not in body)):
            rows.append(body.split(delimiter) if body else [])
            continue
        was_quoted = state == "open"
        for token in tokens.findall(body) + [None]:
            if state == "start" and token and form["skipinitialspace"]:
                token = token.lstrip(" ")
                if not token:
                    continue
            if state == "open":
                if token is None:
                    field += line[len(body):]
                elif token == quote:
                    state = "closed" if form["doublequote"] else "bare"
                else:
                    field += token[1:] if token[0] == escape else token
            elif token is None or token == delimiter:
                row.append(float(field) if numeric and field and not was_quoted else field)
                field, state, was_quoted = "", "start", False
            elif token == quote and state != "bare":
                field += quote if state == "closed" else ""
                state, was_quoted = "open", True
            elif token == "\r" or token == "\n":
                raise __csv_Error('new-line character seen in unquoted field - do you need to open the file with newline=""?')
            elif state == "closed" and form["strict"]:
                raise __csv_Error(f"'{delimiter}' expected after '{quote}'")
            else:
                field += token[1:] if token[0] == escape else token
                state = "bare"
        if state != "open":
            rows.append(row)
            row = []
    if state == "open":
        if form["strict"]:
            raise __csv_Error("unexpected end of data")
        rows.append(row + [field])
    return rows

# By the reader's id. An entry outlives its reader, and the next reader with that id replaces it.
__field_names = {}

def __csv_DictReader(f, fieldnames=None, restkey=None, restval=None, dialect="excel", **options):
    rows = __csv_reader(f, dialect, **options)
    names = list(fieldnames) if fieldnames is not None else rows.pop(0) if rows else None
    records = []
    rows.reverse()
    while rows:
        row = rows.pop()
        if row:
            record = dict(zip(names, row + [restval] * (len(names) - len(row))))
            if len(row) > len(names):
                record[restkey] = row[len(names):]
            records.append(record)
    __field_names[id(records)] = names
    return records

def __attribute_fieldnames(source):
    return source["fieldnames"] if type(source) is dict else __field_names[id(source)]

def __csv_writer(f, dialect="excel", **options):
    return {**__dialect(dialect, **options), "file": f}

def __csv_DictWriter(f, fieldnames, restval="", extrasaction="raise", dialect="excel", **options):
    names = fieldnames if type(fieldnames) is list else list(fieldnames)
    return {**__csv_writer(f, dialect, **options), "fieldnames": names, "restval": restval, "extrasaction": extrasaction}

def __cell(writer, value, is_alone):
    text = "" if value is None else __new_str(value)
    quote, escape, quoting = writer["quotechar"], writer["escapechar"], writer["quoting"]
    marks = [mark for mark in (escape, writer["delimiter"], quote, "\r", "\n") if mark and mark in text]
    for mark in list(marks):
        if mark == escape or quoting == __csv_QUOTE_NONE or (mark == quote and not writer["doublequote"]):
            if not escape:
                raise __csv_Error("need to escape, but no escapechar set")
            text = text.replace(mark, escape + mark)
            marks.remove(mark)
        elif mark == quote:
            text = text.replace(quote, quote + quote)
    is_asked = quoting == __csv_QUOTE_ALL or (quoting == __csv_QUOTE_NONNUMERIC and not isinstance(value, (int, float)))
    return quote + text + quote if marks or is_asked or (is_alone and not text) else text

def __method_csv_writerow(writer, row):
    if "fieldnames" in writer:
        extra = [repr(key) for key in row.keys() if key not in writer["fieldnames"]]
        if extra and writer["extrasaction"] == "raise":
            raise ValueError("dict contains fields not in fieldnames: " + ", ".join(extra))
        row = [row.get(name, writer["restval"]) for name in writer["fieldnames"]]
    line = writer["delimiter"].join([__cell(writer, value, len(row) == 1) for value in row])
    return __method_write(writer["file"], line + writer["lineterminator"])

def __method_csv_writerows(writer, rows):
    for row in rows:
        __method_csv_writerow(writer, row)

def __method_csv_writeheader(writer):
    return __method_csv_writerow(writer, {name: name for name in writer["fieldnames"]})
`;
