/**
 * Time and randomness. The clock is the journal's, and local time is UTC. The generator (SplitMix64) is written in
 * Python, because Monty cannot reach the host from a sort key or from `map`.
 */
export const CLOCK: string = String.raw`
def __time_time():
    return __host("clock") / 1000

__time_monotonic = __time_time
__time_perf_counter = __time_time

def __time_sleep(seconds):
    __call_now("sleep", {"ms": max(0, round(seconds * 1000))})

def __datetime_datetime_fromtimestamp(timestamp, tz=None):
    epoch = __datetime.datetime(1970, 1, 1, tzinfo=tz)
    if tz is not None:
        epoch = epoch + (__datetime.datetime(1970, 1, 1, tzinfo=__datetime.timezone.utc) - epoch)
    return epoch + __datetime.timedelta(microseconds=round(timestamp * 1000000))

def __datetime_datetime_now(tz=None):
    return __datetime_datetime_fromtimestamp(__time_time(), tz)

__datetime_datetime_utcnow = __datetime_datetime_now
__datetime_datetime_today = __datetime_datetime_now

def __datetime_date_today():
    return __datetime_datetime_now().date()

__generator = {"state": int(__seed)}

def __next_bits():
    z = (__generator["state"] + 0x9E3779B97F4A7C15) % 2**64
    __generator["state"] = z
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB % 2**64
    return z ^ (z >> 31)

def __below(count):
    if count <= 0:
        raise ValueError("cannot choose from an empty range")
    return int((__next_bits() * 2**64 + __next_bits()) % count)

def __random_seed(a):
    __generator["state"] = hash(a) % 2**64

def __random_random():
    return int(__next_bits() >> 11) / 2**53

def __random_uniform(a, b):
    return a + (b - a) * __random_random()

def __random_randint(a, b):
    return a + __below(b - a + 1)

def __random_choice(seq):
    return seq[__below(len(seq))]

def __random_randrange(*bounds):
    return __random_choice(range(*bounds))

def __random_shuffle(x):
    for i in range(len(x) - 1, 0, -1):
        j = __below(i + 1)
        held = x[i]
        x[i] = x[j]
        x[j] = held

def __random_sample(population, k):
    items = list(population)
    if k < 0 or k > len(items):
        raise ValueError("sample larger than the population, or negative")
    __random_shuffle(items)
    return items[:k]

def __uuid_uuid4():
    digits = "".join([__random_choice("0123456789abcdef") for i in range(30)])
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-{__random_choice('89ab')}{digits[15:18]}-{digits[18:]}"
`;
