/**
 * `Counter` and `defaultdict`. Monty has no classes, so each is a plain dict that a table knows by its id. The table holds
 * the dict too, since a freed one's id would pass to another.
 */
export const COLLECTIONS: string = String.raw`
# The class's name, the factory of missing values, and the dict.
__special_dicts = {}

def __special(name, factory, items):
    __special_dicts[id(items)] = (name, factory, items)
    return items

def __is_counter(value):
    return id(value) in __special_dicts and __special_dicts[id(value)][0] == "Counter"

def __like(model, items):
    name, factory, held = __special_dicts.get(id(model), (None, None, None))
    return __special(name, factory, items) if name else items

def __item(container, key):
    if id(container) not in __special_dicts or key in container:
        return container[key]
    name, factory, held = __special_dicts[id(container)]
    if name == "Counter":
        return 0
    if factory is not None:
        container[key] = factory()
    return container[key]

def __collections_defaultdict(__factory=None, *__items, **__named):
    if __factory is not None and not __builtin_callable(__factory):
        raise TypeError("first argument must be callable or None")
    return __special("defaultdict", __factory, dict(*__items, **__named))

def __count(counter, sign, items, named):
    for source in (items, named):
        if type(source) is dict:
            for key, count in list(source.items()):
                counter[key] = counter.get(key, 0) + sign * count
        elif source is not None:
            for key in source:
                counter[key] = counter.get(key, 0) + sign

def __collections_Counter(__items=None, **__named):
    counter = __special("Counter", None, {})
    __count(counter, 1, __items, __named)
    return counter

def __combined(a, b, combine):
    if not (__is_counter(a) and __is_counter(b)):
        raise TypeError("This operator takes two Counters, and a plain dict is not one")
    counts = [(key, combine(a.get(key, 0), b.get(key, 0))) for key in {**a, **b}]
    return __like(a, {key: count for key, count in counts if count > 0})

def __ranked(counter):
    return sorted(counter.items(), key=lambda pair: pair[1], reverse=True)

def __method_collections_most_common(counter, n=None):
    return __ranked(counter)[:None if n is None else max(0, n)]

def __method_collections_total(counter):
    return sum(counter.values())

def __method_collections_elements(counter):
    return [key for key, count in counter.items() for i in range(count)]

def __method_collections_subtract(__counter, __items=None, **__named):
    __count(__counter, -1, __items, __named)

def __method_collections_update(__target, *__items, **__named):
    if __is_counter(__target):
        __count(__target, 1, __items[0] if __items else None, __named)
    elif __named:
        __target.update(*__items, **__named)
    else:
        for items in __items:
            __target.update(items)

def __method_collections_copy(value):
    return __like(value, value.copy())
`;
