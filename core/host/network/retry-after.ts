/** How long a response asks its client to wait, in milliseconds. */
export function retryAfterOf(headers: { get(name: string): string | null } | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const waits = [Number(headers?.get("retry-after-ms")), Number(after) * 1000];
  if (Number.isNaN(Number(after))) waits.push(Date.parse(after) - Date.now());
  const wait = waits.find((milliseconds) => milliseconds > 0 && milliseconds < 2 ** 31);
  return wait && Math.ceil(wait);
}
