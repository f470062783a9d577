/** `warning` means that something optional is missing. */
export type Finding = { status: "ok"; detail: string } | { status: "warning" | "error"; detail: string; fix: string };

export const ok = (detail: string): Finding => ({ status: "ok", detail });
export const warning = (detail: string, fix: string): Finding => ({ status: "warning", detail, fix });
export const error = (detail: string, fix: string): Finding => ({ status: "error", detail, fix });
