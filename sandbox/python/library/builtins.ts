/** Built-ins that Monty lacks, gives fewer arguments, or gets wrong: it rounds 2.675 up, and stops `int(1e20)` at 2⁶³. */
export const BUILT_INS: string = String.raw`
import math as __math

def __new_int(value=0, base=None):
    if base is not None:
        return __parsed_int(value, base)
    if type(value) is not float or abs(value) < 1e18:
        return int(value)
    if not __math.isfinite(value):
        raise OverflowError("cannot convert float infinity to integer") if value == value else ValueError("cannot convert float NaN to integer")
    return int(f"{value:.0f}")

def __parsed_int(text, base):
    sign, prefix, digits = __native(r"(?s)([-+]?)(0[box])?(.*)").match(text.strip().lower()).groups()
    named = {"0b": 2, "0o": 8, "0x": 16}.get(prefix)
    radix = base or named or 10
    if prefix and named != radix:
        digits = prefix + digits
    number = 0
    for digit in digits.replace("_", "") or "?":
        worth = "0123456789abcdefghijklmnopqrstuvwxyz"[:radix].find(digit)
        if worth < 0:
            raise ValueError(f"invalid literal for int() with base {base}: {text!r}")
        number = number * radix + worth
    return -number if sign == "-" else number

def __new_float(value=0.0):
    if type(value) is str and "_" in value and not __native("(^|[^0-9])_|_([^0-9]|$)").search(value):
        return float(value.replace("_", ""))
    return float(str(value) if type(value) is int else value)

def __builtin_round(number, ndigits=None):
    if type(number) is not float:
        return round(number, ndigits)
    if ndigits is None:
        return round(number) if abs(number) < 1e18 else __new_int(number)
    return float(f"{number:.{ndigits}f}") if ndigits >= 0 else round(number, ndigits)

def __method_is_integer(number):
    return number % 1 == 0

def __builtin_sum(items, start=0):
    items = [int(item) if type(item) is bool else item for item in items]
    if type(start) is not dict:
        return sum(items, start)
    for item in items:
        start = __add(start, item)
    return start

def __builtin_enumerate(iterable, start=0):
    return enumerate(iterable, start)

def __builtin_callable(value):
    return type(value).__name__ in ("function", "builtin_function_or_method", "type")

# Files, generators and the like are lists of what is left in them.
def __builtin_iter(items):
    return list(items)

def __builtin_next(items, *default):
    if type(items) is not list:
        return next(items, *default)
    if items or default:
        return items.pop(0) if items else default[0]
    raise StopIteration()

# Taking a list's first item moves all the others, so one that is only ever taken from is kept backwards.
def __backwards(items):
    items = list(items)
    items.reverse()
    return items

def __next_backwards(items, *default):
    return items.pop() if items else __builtin_next(items, *default)

# Monty orders tuples, but neither lists nor paths.
def __sortable(key):
    if type(key) is list or type(key) is tuple:
        return tuple([__sortable(part) for part in key])
    return key.parts if isinstance(key, __Path) else key

def __sort_keys(items, key):
    keys = items if key is None else [key(item) for item in items]
    return [__sortable(one) for one in keys] if keys and __sortable(keys[0]) != keys[0] else keys

def __builtin_sorted(items, key=None, reverse=False):
    items = list(items if key is None else __in_order(items))
    keys = __sort_keys(items, key)
    if keys is items:
        return sorted(items, reverse=reverse)
    return [items[at] for at in sorted(range(len(items)), key=lambda at: keys[at], reverse=reverse)]

def __method_sort(items, key=None, reverse=False):
    ordered = __builtin_sorted(items, key, reverse)
    items.clear()
    items.extend(ordered)

def __extreme(choose, values, key, options):
    items = values[0] if len(values) == 1 else values
    items = list(items if key is None else __in_order(items))
    keys = __sort_keys(items, key)
    return choose(items, **options) if keys is items or not items else items[keys.index(choose(keys))]

def __builtin_min(*values, key=None, **options):
    return __extreme(min, values, key, options)

def __builtin_max(*values, key=None, **options):
    return __extreme(max, values, key, options)

def __method_union(first, *others):
    return type(first)([item for items in (first, *others) for item in items])

def __method_intersection(first, *others):
    for other in others:
        first = first.intersection(other)
    return first.copy()

def __method_difference(first, *others):
    return first.difference([item for items in others for item in items])
`;
