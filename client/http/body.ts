import { HttpError } from "./errors.ts";

/** A request's body, refused as soon as it is known to be too large, whether or not it says its length. */
export async function* limitedBody({ body, headers }: Request, megabytes: number): AsyncGenerator<Uint8Array> {
  const check = (bytes: number): void => {
    if (bytes > megabytes * 1e6)
      throw new HttpError(413, `The body is larger than the limit of ${megabytes} MB. Send less at a time.`);
  };
  check(Number(headers.get("content-length")));
  let size = 0;
  // Cancelling the body would drop the connection before the refusal is sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    check((size += chunk.length));
    yield chunk;
  }
}
