/** Operators that Monty gets wrong: `"10" > 9` and `{1} < {1, 2}` are false, `-7.5 % 2` is negative, and `|=` copies a set. */
export const OPERATORS: string = String.raw`
# The middle operand of a chain of comparisons, which is evaluated once.
__kept = [None]

def __keep(value):
    __kept[0] = value
    return value

# Monty answers False both ways round when it has no order for a pair. Only then is this asked.
def __precedes(a, b, or_equal, symbol):
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        return __new_float(a) < __new_float(b) or (or_equal and __new_float(a) == __new_float(b))
    if all([type(one).__name__ in ("set", "frozenset", "dict_keys", "dict_items") for one in (a, b)]):
        return set(a).issubset(set(b)) and (or_equal or len(a) < len(b))
    if isinstance(a, __Path) and isinstance(b, __Path):
        return __precedes(a.parts, b.parts, or_equal, symbol)
    if type(a) is type(b) and isinstance(a, (list, tuple)):
        for x, y in zip(a, b):
            if x != y:
                return x < y or (not x > y and __precedes(x, y, False, symbol))
        return len(a) < len(b) or (or_equal and len(a) == len(b))
    left, right = (a, b) if "<" in symbol else (b, a)
    if isinstance(a, __datetime.datetime) and isinstance(b, __datetime.datetime):
        raise TypeError("can't compare offset-naive and offset-aware datetimes")
    raise TypeError(f"'{symbol}' not supported between instances of '{type(left).__name__}' and '{type(right).__name__}'")

def __less(a, b):
    return a < b or (not a >= b and __precedes(a, b, False, "<"))

def __at_most(a, b):
    return a <= b or (not a > b and __precedes(a, b, True, "<="))

def __greater(a, b):
    return a > b or (not a <= b and __precedes(b, a, False, ">"))

def __at_least(a, b):
    return a >= b or (not a < b and __precedes(b, a, True, ">="))

def __remainder(a, b):
    rest = a % b
    if type(rest) is not float:
        return rest
    return __math.copysign(0.0, b) if rest == 0 else rest + b if (rest < 0) != (b < 0) else rest

def __modulo(a, b):
    if type(a) is int and type(b) is int:
        return a % b
    return __percent(a, b) if type(a) is str else __remainder(a, b)

def __floor_divide(a, b):
    if type(a) is int and type(b) is int:
        return a // b
    if isinstance(b, __datetime.timedelta):
        return __microseconds(a) // __microseconds(b)
    return round((a - __remainder(a, b)) / b, 0) if isinstance(a, (int, float)) and __math.isfinite(a // b) else a // b

# Monty's "/" of a path takes only a literal.
def __divide(a, b):
    if isinstance(a, __Path) or isinstance(b, __Path):
        return __Path(str(a), str(b))
    return __microseconds(a) / __microseconds(b) if isinstance(b, __datetime.timedelta) else a / b

def __add(a, b):
    return __combined(a, b, lambda x, y: x + y) if type(a) is dict else a + b

def __subtract(a, b):
    return __combined(a, b, lambda x, y: x - y) if type(a) is dict else a - b

def __multiply(a, b):
    return a * b

def __power(a, b):
    result = a ** b
    if type(result) is not float or __math.isfinite(result) or not (__math.isfinite(a) and __math.isfinite(b)):
        return result
    if __math.isnan(result):
        raise ValueError("a negative number to a fractional power is complex, and there are no complex numbers here")
    raise OverflowError("Numerical result out of range")

def __equal(a, b):
    if isinstance(a, (set, frozenset)) and isinstance(b, (set, frozenset)):
        return set(a) == set(b)
    return a == b

def __xor(a, b):
    return a != b if type(a) is bool and type(b) is bool else a ^ b

def __and(a, b):
    if type(a) is bool and type(b) is bool:
        return a and b
    return __combined(a, b, min) if type(a) is dict else a & b

def __or(a, b):
    if type(a) is bool and type(b) is bool:
        return a or b
    if type(a) is not dict:
        return a | b
    if __is_counter(a) and __is_counter(b):
        return __combined(a, b, max)
    return {**a, **b} if __is_counter(a) else __like(a, {**a, **b})

# "a |= b" and the like change a list, set or dict itself, for all who hold it.
def __in_place(operator, target, value):
    kind = type(target)
    if kind is int or kind is float:
        return operator(target, int(value) if type(value) is bool else value)
    if kind is list and operator is __add:
        target.extend(list(value))
    elif kind is set and operator is __or:
        target.update(value)
    elif kind is set and operator is __subtract:
        for item in list(value):
            target.discard(item)
    elif kind is list or kind is set or kind is dict:
        result = operator(target, value)
        target.clear()
        target.extend(result) if kind is list else target.update(result)
    else:
        return operator(target, value)
    return target

# In "a[key] += value", a and key are evaluated once, and a[key] before the value.
def __place(container, key):
    return (container, key, __item(container, key))

def __update(operator, place, value):
    container, key, current = place
    container[key] = __in_place(operator, current, value)
`;
