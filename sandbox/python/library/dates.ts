/** Dates as text and back. Monty's `strptime` drops offsets and lone hours, and its `strftime` can abort the process. */
export const DATES: string = String.raw`
__months = "January February March April May June July August September October November December".split()
__weekdays = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()

def __microseconds(span):
    return (span.days * 86400 + span.seconds) * 1000000 + span.microseconds

def __new_datetime_timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0):
    whole = (((weeks * 7 + days) * 24 + hours) * 60 + minutes) * 60 + seconds
    total = round(whole * 1000000 + milliseconds * 1000 + microseconds)
    return __datetime.timedelta(seconds=total // 1000000, microseconds=total % 1000000)

def __method_toordinal(day):
    return (__datetime.date(day.year, day.month, day.day) - __datetime.date(1, 1, 1)).days + 1

def __day_of_year(day):
    return __method_toordinal(day) - __method_toordinal(__datetime.date(day.year, 1, 1)) + 1

def __method_isocalendar(day):
    thursday = day + __datetime.timedelta(days=3 - day.weekday())
    return (thursday.year, (__day_of_year(thursday) + 6) // 7, day.isoweekday())

def __method_utcoffset(moment):
    return None if moment.tzinfo is None else moment.replace(tzinfo=__datetime.timezone.utc) - moment

def __method_astimezone(moment, tz=None):
    there = moment.replace(tzinfo=tz or __datetime.timezone.utc)
    return there + (__method_utcoffset(there) - (__method_utcoffset(moment) or __datetime.timedelta()))

def __method_isoformat(moment, sep="T", timespec="auto"):
    text = moment.isoformat()
    if timespec != "auto":
        length = {"hours": 2, "minutes": 5, "seconds": 8, "milliseconds": 12, "microseconds": 15}[timespec]
        text = text[:11] + f"{text[11:19]}.{moment.microsecond:06d}"[:length] + text[19:].lstrip(".0123456789")
    return text.replace("T", sep)

def __spelt_out(form):
    short = {"c": "%a %b %e %H:%M:%S %Y", "x": "%m/%d/%y", "D": "%m/%d/%y", "X": "%H:%M:%S", "T": "%H:%M:%S", "F": "%Y-%m-%d", "R": "%H:%M"}
    parts = []
    for text, flag, code in __native("(?s)([^%]+|%$)|%(-?)(.)").findall(form):
        parts.extend(__spelt_out(short[code]) if code in short else [(text, flag, code)])
    return parts

__date_forms = {}

def __date_form(form):
    if form not in __date_forms:
        __date_forms[form] = __spelt_out(form)
    return __date_forms[form]

def __date_field(at, code):
    if code in "YmdHMS":
        return str((at.year, at.month, at.day, at.hour, at.minute, at.second)["YmdHMS".index(code)]).zfill(2)
    if code in "aAbhB":
        name = __weekdays[at.weekday()] if code in "aA" else __months[at.month - 1]
        return name if code.isupper() else name[:3]
    if code in "zZ":
        if at.tzinfo is None:
            return ""
        return str(at.tzinfo) if code == "Z" else at.isoformat()[19:].lstrip(".0123456789").replace(":", "")
    year, week, weekday = __method_isocalendar(at)
    day = __day_of_year(at)
    fields = {
        "y": f"{at.year % 100:02d}", "e": f"{at.day:2d}", "I": f"{at.hour % 12 or 12:02d}", "p": "AM" if at.hour < 12 else "PM",
        "f": f"{at.microsecond:06d}", "j": f"{day:03d}", "G": str(year), "V": f"{week:02d}", "u": str(weekday), "w": str(weekday % 7),
        "U": f"{(day + 6 - weekday % 7) // 7:02d}", "W": f"{(day + 7 - weekday) // 7:02d}", "s": str(__math.floor(at.timestamp())), "%": "%",
    }
    if code not in fields:
        raise ValueError(f"strftime has no %{code} here")
    return fields[code]

def __method_strftime(at, format):
    if not isinstance(at, __datetime.datetime):
        at = __datetime.datetime(at.year, at.month, at.day)
    parts = []
    for text, flag, code in __date_form(format):
        part = text or __date_field(at, code)
        parts.append((part.lstrip("0 ") or "0") if flag else part)
    return "".join(parts)

__date_patterns = {}

def __date_pattern(form):
    if form not in __date_patterns:
        twelve = "1[0-2]|0[1-9]|[1-9]"
        fields = {
            "Y": "[0-9]{4}", "y": "[0-9]{2}", "m": twelve, "d": "3[01]|[12][0-9]|0[1-9]|[1-9]| [1-9]", "j": "[0-9]{1,3}",
            "H": "2[0-3]|[01][0-9]|[0-9]", "I": twelve, "M": "[0-5][0-9]|[0-9]", "S": "[0-5][0-9]|[0-9]", "f": "[0-9]{1,6}",
            "p": "am|pm", "z": "[-+][0-9]{2}:?[0-5][0-9]|Z", "Z": "utc|gmt", "%": "%",
            "B": "|".join(__months), "b": "|".join([name[:3] for name in __months]),
            "A": "|".join(__weekdays), "a": "|".join([name[:3] for name in __weekdays]),
        }
        pattern = "(?i)"
        for text, flag, code in __date_form(form):
            if code and (flag or code not in fields):
                # Not a ValueError, which a script would take for a date that does not fit.
                raise NotImplementedError(f"strptime has no %{flag}{code} here. It has: %{' %'.join(fields)}")
            pattern += f"({fields[code]})" if code else r"\s+".join([__re.escape(word) for word in __native(r"\s+").split(text)])
        __date_patterns[form] = (__re.compile(pattern), [code for text, flag, code in __date_form(form) if code])
    return __date_patterns[form]

def __datetime_datetime_strptime(text, form):
    pattern, codes = __date_pattern(form)
    found = pattern.match(text)
    if not found:
        raise ValueError(f"time data {text!r} does not match format {form!r}")
    if found.end() < len(text):
        raise ValueError(f"unconverted data remains: {text[found.end():]}")
    read = dict(zip(codes, found.groups()))
    year = 1969 + (int(read["y"]) + 31) % 100 if "y" in read else int(read.get("Y", 1900))
    name = read.get("b") or read.get("B")
    month = [one[:3] for one in __months].index(name[:3].title()) + 1 if name else int(read.get("m", 1))
    hour = int(read["I"]) % 12 + (12 if read.get("p", "").lower() == "pm" else 0) if "I" in read else int(read.get("H", 0))
    zone = None
    if "z" in read:
        minutes = 0 if len(read["z"]) == 1 else int(read["z"][1:3]) * 60 + int(read["z"][-2:])
        zone = __datetime.timezone(__datetime.timedelta(minutes=-minutes if read["z"][0] == "-" else minutes))
    time = (hour, int(read.get("M", 0)), int(read.get("S", 0)), int(read.get("f", "").ljust(6, "0")))
    if "j" in read:
        return __datetime.datetime(year, 1, 1, *time, tzinfo=zone) + __datetime.timedelta(days=int(read["j"]) - 1)
    return __datetime.datetime(year, month, int(read.get("d", 1)), *time, tzinfo=zone)
`;
