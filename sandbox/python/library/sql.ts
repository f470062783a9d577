/** JSON cannot hold bytes, 64-bit integers or a float such as `5.0`, so they travel to and from `sql` under a tag. */
export const SQL: string = String.raw`
def __tagged(value):
    if isinstance(value, bytes):
        return {"$blob": value}
    if isinstance(value, float) and abs(value) == float("inf"):
        return {"$real": "Infinity" if value > 0 else "-Infinity"}
    if isinstance(value, float) and value % 1 == 0:
        return {"$real": str(value)}
    return {"$integer": str(value)} if isinstance(value, int) and abs(value) >= 2**53 else value

async def __query(name, args):
    params = args.get("params")
    if isinstance(params, dict):
        args["params"] = {key: __tagged(value) for key, value in params.items()}
    elif isinstance(params, (list, tuple)):
        args["params"] = [__tagged(value) for value in params]
    rows = await __call(name, args)
    for row in rows:
        for column in [column for column, value in row.items() if isinstance(value, dict)]:
            row[column] = __host("bytes", row[column]["$blob"])
    return rows

__call_sql = __query
`;
