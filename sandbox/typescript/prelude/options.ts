// A stand-in honours an option or refuses it. One that ignored it would do something else than the script asked.

/** See `CompiledScript.edition`. */
export const script = { isFormat1: false };

/** For each option that is honoured: `true`, or the only values that are. */
type Honoured = Record<string, true | unknown[]>;

export function requireHonoured(standIn: string, options: object, honoured: Honoured): void {
  if (script.isFormat1) return;
  for (const [name, value] of Object.entries(options)) {
    const allowed = honoured[name] ?? [];
    if (value === undefined || value === null || allowed === true || allowed.includes(value)) continue;
    const advice = allowed.length > 0 ? `Use one of: ${allowed.join(", ")}` : "Leave it out";
    throw new TypeError(`${standIn}: scripts do not have the option ${name}: ${String(value)}. ${advice}.`);
  }
}
