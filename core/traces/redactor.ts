import type { Json } from "../json.ts";
import { MIN_SECRET_LENGTH, redact, REDACTED, SECRET_NAME } from "../redact.ts";
import { CONTENT_ATTRIBUTES, type Span } from "./span.ts";

/** Each one costs a search of every span, and a turn can pass a new token with each of its calls. */
const MAX_KNOWN = 50;

/**
 * Keeps credentials out of one turn's spans. It remembers those in calls' arguments, because the same value is often in
 * the script's source or in a server's reply, under no telling name.
 */
export class Redactor {
  readonly #known = new Set<string>();

  /** As JSON text. */
  arguments(args: Json): string {
    return JSON.stringify(args, (name, value: Json): Json => {
      if (typeof value !== "string") return value;
      if (!SECRET_NAME.test(name)) return redact(value, this.#known);
      // Without a scheme such as "Bearer".
      const secret = value.replace(/^\w+ /, "");
      if (secret.length >= MIN_SECRET_LENGTH && this.#known.size < MAX_KNOWN) this.#known.add(secret);
      return REDACTED;
    });
  }

  /** Its arguments have been through `arguments`, which keeps them valid JSON. */
  span(span: Span): Span {
    const attributes = { ...span.attributes };
    for (const name of CONTENT_ATTRIBUTES) {
      const text = attributes[name];
      if (text && name !== "gen_ai.tool.call.arguments") attributes[name] = redact(text, this.#known);
    }
    return { ...span, label: redact(span.label, this.#known), attributes };
  }
}
