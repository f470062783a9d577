/**
 * The order of a set of ints. Monty's is that of insertion. CPython's is that of its hash table, which is the same in each
 * run and for small ints is ascending, so scripts come to count on it. That of strings changes with each run there.
 */
export const SETS: string = String.raw`
def __hash_into(table, number):
    mask = len(table) - 1
    rest = -2 if number == -1 else number
    at = rest % len(table)
    while True:
        for slot in range(at, at + 10 if at + 9 <= mask else at + 1):
            if table[slot] is None:
                table[slot] = number
                return
        # The hash is unsigned, and has 64 bits.
        rest = rest // 32 + (576460752303423488 if rest < 0 else 0)
        at = (at * 5 + 1 + rest) % len(table)

def __in_order(items):
    if type(items) is not set:
        return items
    table, count = [None] * 8, 0
    for item in items:
        if type(item) is not int or abs(item) >= 2305843009213693951:
            return items
        __hash_into(table, item)
        count += 1
        if count * 5 >= (len(table) - 1) * 3:
            held, size = table, len(table)
            while size <= count * (2 if count > 50000 else 4):
                size *= 2
            table = [None] * size
            for number in held:
                if number is not None:
                    __hash_into(table, number)
    return [number for number in table if number is not None]
`;
