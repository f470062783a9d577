/**
 * Calls, and the scheduler that overlaps them.
 *
 * Monty's Node binding has no futures: `__host` stops the whole interpreter. But awaiting a native `gather` sends a task
 * to the back of Monty's queue. So a task that waits for a call keeps stepping aside, and only when no task is active
 * does one of them stop in the host, which ends the exchange.
 */
export const CALLS: string = String.raw`
import asyncio as __asyncio
import json as __json

__name__ = "__main__"
ToolError = OSError
Denied = PermissionError
OutcomeUnknown = TimeoutError
StillRunning = RecursionError

__inbox = {}
__failures = {}
__unstarted = {}
__unflushed = {}
__tasks = {"active": 1, "fresh": False}
__exceptions = {
    "Denied": Denied, "OutcomeUnknown": OutcomeUnknown, "ENOENT": FileNotFoundError, "EEXIST": FileExistsError,
    "EISDIR": IsADirectoryError, "ENOTDIR": NotADirectoryError, "StillRunning": StillRunning,
}

def __receive():
    outcomes = __host("receive")
    if outcomes is None:
        # The host goes on with a copy of this run, and wants this one freed. No except can catch passing the memory limit.
        outcomes = "x" * 2**50
    __inbox.update(outcomes)

def __take(call):
    outcome = __json.loads(__inbox.pop(call))
    if outcome["ok"]:
        return outcome["value"]
    error = outcome["error"]
    __failures[outcome["text"]] = error
    raise __exceptions.get(error["name"], __exceptions.get(error.get("code"), ToolError))(outcome["text"])

def __block_on(name, args):
    call = __host("ask", name, args, __tasks["fresh"])
    while call not in __inbox:
        __receive()
    return __take(call)

def __flush():
    while __unflushed:
        __unflushed.pop(list(__unflushed)[0])()

def __call_now(name, args):
    __flush()
    return __block_on(name, args)

async def __nothing():
    pass

async def __call(name, args):
    __flush()
    is_fresh = __tasks["fresh"]
    call = __host("ask", name, args, is_fresh)
    __tasks["active"] -= 1
    while call not in __inbox:
        if __tasks["active"] == 0 and not __inbox:
            __receive()
        else:
            await __asyncio.gather(__nothing())
    __tasks["active"] += 1
    __tasks["fresh"] = is_fresh
    return __take(call)

# "fresh" is true of the task that runs, so each task sets it when it starts or wakes.
async def __fresh(work):
    outer = __tasks["fresh"]
    __tasks["fresh"] = True
    try:
        result = work if __is_coroutine(work) else work()
        if __is_coroutine(result):
            result = await result
        __flush()
        return result
    finally:
        __tasks["fresh"] = outer

def fresh(work):
    __flush()
    return __tracked("fresh", __fresh(work))

async def __start(ticket, work):
    __unstarted.pop(ticket[0])
    return await work

# A coroutine that is never awaited never runs, so each is listed until it starts.
def __tracked(label, work):
    ticket = []
    coroutine = __start(ticket, work)
    ticket.append(id(coroutine))
    __unstarted[id(coroutine)] = (label, coroutine)
    return coroutine

def __function(label, name, keywords):
    call = __call_sql if name == "sql" else __call
    return lambda **args: __tracked(label, call(name, {keywords.get(k, k): v for k, v in args.items()}))

async def __member(work, group, fatal):
    __tasks["fresh"] = group["fresh"]
    if fatal:
        outcome = (True, await work)
    else:
        try:
            outcome = (True, await work)
        except BaseException as error:
            outcome = (False, error)
    group["left"] -= 1
    # The parent wakes when its last member ends, so then the count of active tasks stays the same.
    if group["left"] > 0:
        __tasks["active"] -= 1
    return outcome

# Raising a caught exception again loses its line. So one that nothing could catch is left to end the script at once.
async def __all(works, raising):
    if not works:
        return []
    group = {"left": len(works), "fresh": __tasks["fresh"]}
    __tasks["active"] += len(works) - 1
    fatal = raising and not __may_catch
    outcomes = await __asyncio.gather(*[__member(w, group, fatal and id(w) not in __unstarted) for w in works])
    __tasks["fresh"] = group["fresh"]
    return outcomes

async def __gather(works, return_exceptions):
    outcomes = await __all(works, not return_exceptions)
    for ok, value in outcomes:
        if not ok and not return_exceptions:
            raise value
    return [value for ok, value in outcomes]

def __asyncio_gather(*works, return_exceptions=False):
    return __tracked("asyncio.gather", __gather(works, return_exceptions))

def __describe(error):
    return __failures.get(str(error)) or {"name": type(error).__name__, "message": str(error)}

async def __settle(works):
    outcomes = await __all(works, False)
    return [{"ok": True, "value": v} if ok else {"ok": False, "error": __describe(v)} for ok, v in outcomes]

async def __settle_one(work):
    return (await __settle([work]))[0]

def __is_coroutine(value):
    return type(value).__name__ == "coroutine"

def settle(works):
    return __tracked("settle", __settle_one(works) if __is_coroutine(works) else __settle(list(works)))

def __attribute_name(value):
    return __describe(value)["name"] if isinstance(value, BaseException) else value.name

def __attribute_message(value):
    return __describe(value)["message"] if isinstance(value, BaseException) else value.message

def __attribute_code(value):
    return __describe(value).get("code") if isinstance(value, BaseException) else value.code

def __type_name(value):
    if id(value) in __special_dicts:
        return __special_dicts[id(value)][0]
    stands_in = type(value).__name__ in ("OSError", "PermissionError", "TimeoutError", "RecursionError")
    return __attribute_name(value) if stands_in else type(value).__name__

def __bind(method, receiver):
    return lambda *args, **keywords: method(receiver, *args, **keywords)

def __sleep(ms):
    return __tracked("sleep", __call("sleep", {"ms": max(0, ms)}))

sleep = __sleep

def __asyncio_sleep(delay):
    return __sleep(round(delay * 1000))

async def __finish(value):
    if __is_coroutine(value):
        value = await value
    __flush()
    for label, coroutine in __unstarted.values():
        __host("unawaited", label)
    return value
`;
