// Stand-ins for results that are not known yet. They report success, and their data differs between the two walks.
import type { Json, JsonObject, JsonSchema } from "../../../core/json.ts";
import { type Shape, type Shaped, shapeOf } from "../../../sandbox/shape.ts";
import type { Unknowns } from "../tool.ts";

/** Which of the two walks this is. */
export type Variant = 0 | 1;

const MARK = "‹unknown";
const MAX_DEPTH = 6;
const MAX_NAMES = 100;
const SUCCESS = /^(ok|success(ful)?|succeeded)$/i;
const FAILURE = /^(is_?)?(err(ors?)?|failed|failures?|truncated)$/i;

/** A run of members, as in `.items[0].id`, `["items"]` or `.get("items")`, and whether it ends in a call. */
const MEMBERS = /((?:\.get\(["']\w+["']\)|\??\.[A-Za-z_]\w*|\[["']\w+["']\]|\[-?\w+\])+)(\()?/g;
const MEMBER = /\.get\(["'](\w+)["']\)|\.(\w+)|\[["'](\w+)["']\]|\[-?\w+\]/g;
const DESTRUCTURED = /\{([^{}]*)\}\s*(?:=(?!=)|\)\s*=>|of\b)/g;
const ITERATED = /\b(?:of|in)\s+[\w.?()]*?(?:\.|\[["'])(\w+)(?:["']\])?\s*[):\]]/g;
const LIST_METHODS = new Set(["map", "filter", "forEach", "find", "some", "every", "flatMap", "reduce", "at", "join"]);

/** Whether a call's arguments were made from a placeholder's text. */
export function holdsPlaceholder(args: Json): boolean {
  return JSON.stringify(args).includes(MARK);
}

/** How a script reads values: the names of the members that it uses, and what it takes each of them for. */
class Usage {
  readonly names = new Map<string, Set<string>>();
  readonly lists = new Set<string>();

  constructor(source: string) {
    for (const [, chain = "", isCalled] of source.matchAll(MEMBERS)) {
      const members = [...chain.matchAll(MEMBER)].map(([, get, dotted, quoted]) => get ?? dotted ?? quoted);
      const method = isCalled ? members.pop() : undefined;
      for (const [index, name] of members.entries()) {
        if (name === undefined || name === "length") continue;
        const isLast = index === members.length - 1;
        const next = members[index + 1];
        this.#add(name, next === "length" ? undefined : next);
        if (isLast ? LIST_METHODS.has(method ?? "") : next === undefined) this.lists.add(name);
      }
    }
    for (const [, pattern = ""] of source.matchAll(DESTRUCTURED))
      for (const [, name = ""] of pattern.matchAll(/(?:^|,)\s*(\w+)/g)) this.#add(name);
    for (const [, name = ""] of source.matchAll(ITERATED)) this.lists.add(name);
  }

  #add(name: string, member?: string): void {
    if (!this.names.has(name) && this.names.size < MAX_NAMES) this.names.set(name, new Set());
    if (member) this.names.get(name)?.add(member);
  }
}

export class Placeholders implements Unknowns {
  readonly #variant: Variant;
  readonly #usage: Usage;
  readonly #parses: boolean;
  readonly #shapes = new Map<JsonSchema, Shaped>();

  constructor(source: string, variant: Variant) {
    this.#variant = variant;
    this.#usage = new Usage(source);
    this.#parses = /JSON\.parse|\.json\(|\bloads\(/.test(source);
  }

  text(name = ""): string {
    return `${MARK}${name && ` ${name}`}${this.#variant ? "′" : ""}›`;
  }

  json(name: string): string {
    return this.#parses ? JSON.stringify(this.#guess()) : this.text(name);
  }

  /** Without a schema, an object with every member that the script's source mentions. */
  of(schema: JsonSchema = true): Json {
    if (!this.#shapes.has(schema)) this.#shapes.set(schema, shapeOf(schema));
    const shaped = this.#shapes.get(schema)!;
    return this.#fill(shaped.root, "", shaped, 0);
  }

  #list(item: () => Json): Json[] {
    return this.#variant ? [item(), item()] : [item()];
  }

  #fill(shape: Shape, name: string, shaped: Shaped, depth: number): Json {
    const inner = (part: Shape, member = name): Json => this.#fill(part, member, shaped, depth + 1);
    const isFailure = FAILURE.test(name);
    if (depth > MAX_DEPTH) return null;
    switch (shape.kind) {
      case "null":
      case "never":
        return null;
      case "literal":
        return shape.value;
      case "boolean":
        return SUCCESS.test(name) || (!isFailure && this.#variant === 0);
      case "integer":
      case "number":
        return isFailure ? 0 : 1 + this.#variant;
      case "string":
        return isFailure ? "" : this.text(name);
      case "array":
        return isFailure ? [] : this.#list(() => inner(shape.items));
      case "ref":
        return inner(shaped.definitions.get(shape.name) ?? { kind: "null" });
      case "union": {
        const present = shape.options.filter(({ kind }) => kind !== "null");
        if (isFailure && present.length < shape.options.length) return null;
        // Of several forms the first is taken for the successful one, but a choice of words is data.
        return inner(present[present.every(({ kind }) => kind === "literal") ? this.#variant : 0] ?? present[0]!);
      }
      case "object": {
        const fields = shape.fields.filter((field) => field.required || !FAILURE.test(field.name));
        const known = Object.fromEntries(fields.map((field) => [field.name, inner(field.shape, field.name)]));
        return shape.rest && fields.length === 0 ? this.#guess() : known;
      }
      default:
        return name ? this.#guessMember(name, 0) : this.#guess();
    }
  }

  #guess(names: Iterable<string> = this.#usage.names.keys(), depth = 0): JsonObject {
    const members = Object.fromEntries([...names].map((name) => [name, this.#guessMember(name, depth)]));
    // A script can also pass the whole value on.
    return { ...members, [MARK]: this.#variant };
  }

  #guessMember(name: string, depth: number): Json {
    if (SUCCESS.test(name)) return true;
    if (FAILURE.test(name)) return null;
    const { names, lists } = this.#usage;
    if (lists.has(name) && depth < 1) return this.#list(() => this.#guess(names.keys(), MAX_DEPTH));
    const members = names.get(name);
    return members?.size && depth < MAX_DEPTH / 2 ? this.#guess(members, depth + 1) : this.text(name);
  }
}
