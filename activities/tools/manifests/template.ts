/** How the shell reads the text at a placeholder. */
type Quoting = "none" | "single" | "double" | "ansi" | "heredoc" | "arithmetic";

type Placeholder = { name: string; quoting: Quoting };

export type Template = (string | Placeholder)[];

type Frame = { quoting: Quoting; closer?: string };
type Heredoc = { delimiter: string; literal: boolean };

const PLACEHOLDER = /\{([\w-]+)\}/y;
const HEREDOC = /<<-?[ \t]*((?:'[^']*'|"[^"]*"|[^\s;&|<>()'"])+)/y;

const EXPANSIONS: [opener: string, Frame][] = [
  ["$((", { quoting: "arithmetic", closer: "))" }],
  ["$(", { quoting: "none", closer: ")" }],
  ["`", { quoting: "none", closer: "`" }],
];

/** What opens a new kind of text inside each kind, longest first. */
const OPENERS: Record<Quoting, [opener: string, Frame][]> = {
  none: [
    ...EXPANSIONS,
    ["$'", { quoting: "ansi", closer: "'" }],
    ["'", { quoting: "single", closer: "'" }],
    ['"', { quoting: "double", closer: '"' }],
    ["((", { quoting: "arithmetic", closer: "))" }],
    ["(", { quoting: "none", closer: ")" }],
  ],
  double: EXPANSIONS,
  heredoc: EXPANSIONS,
  arithmetic: [...EXPANSIONS, ["(", { quoting: "arithmetic", closer: ")" }]],
  single: [],
  ansi: [],
};

/** Finds each `{name}` and the quotes around it. Other braces, as in `${HOME}` and `awk '{print}'`, are the shell's. */
export function parseTemplate(source: string, names: ReadonlySet<string>, outermost: Quoting = "none"): Template {
  const template: Template = [];
  const frames: Frame[] = [];
  const heredocs: Heredoc[] = [];
  let at = 0;
  let copied = 0;
  const matchHere = (pattern: RegExp): RegExpExecArray | null => Object.assign(pattern, { lastIndex: at }).exec(source);
  const replace = (length: number, parts: Template): void => {
    template.push(source.slice(copied, at), ...parts);
    copied = at += length;
  };

  while (at < source.length) {
    const { quoting, closer } = frames.at(-1) ?? { quoting: outermost };
    const [placeholder = "", name = ""] = matchHere(PLACEHOLDER) ?? [];
    const [opener, frame] = OPENERS[quoting].find(([text]) => source.startsWith(text, at)) ?? [];
    const heredoc = quoting === "none" ? matchHere(HEREDOC) : null;
    if (names.has(name)) {
      replace(placeholder.length, [{ name, quoting }]);
    } else if (closer && source.startsWith(closer, at)) {
      frames.pop();
      at += closer.length;
    } else if (opener && frame) {
      frames.push(frame);
      at += opener.length;
    } else if (quoting === "single") {
      at++;
    } else if (source[at] === "\\" || (quoting !== "ansi" && matchHere(/\$[{$]/y))) {
      at += 2;
    } else if (quoting !== "none") {
      at++;
    } else if (heredoc?.[1]) {
      heredocs.push({ delimiter: heredoc[1].replace(/['"\\]/g, ""), literal: /['"\\]/.test(heredoc[1]) });
      at += heredoc[0].length;
    } else if (source[at] === "\n") {
      at++;
      for (const { delimiter, literal } of heredocs.splice(0)) {
        const lines = source.slice(at).split(/(?<=\n)/);
        const last = lines.findIndex((line) => line.replace(/^\t+|\n$/g, "") === delimiter);
        const body = (last < 0 ? lines : lines.slice(0, last + 1)).join("");
        replace(body.length, literal ? literalHeredoc(body, names) : parseTemplate(body, names, "heredoc"));
      }
    } else {
      at += matchHere(/<<<|(?<=^|[\s;&|(])#.*/y)?.[0].length ?? 1;
    }
  }
  const unclosed = frames.at(-1)?.closer;
  if (unclosed) throw new SyntaxError(`it lacks a closing ${unclosed}`);
  return [...template, source.slice(copied)];
}

function literalHeredoc(body: string, names: ReadonlySet<string>): Template {
  const name = [...names].find((candidate) => body.includes(`{${candidate}}`));
  if (name) throw new SyntaxError(`{${name}} is in a here-document that expands nothing. Unquote its delimiter`);
  return [body];
}

const REFERENCES: Record<Quoting, (expansion: string) => string> = {
  none: (expansion) => `"${expansion}"`,
  single: (expansion) => `'"${expansion}"'`,
  ansi: (expansion) => `'"${expansion}"$'`,
  double: (expansion) => expansion,
  heredoc: (expansion) => expansion,
  arithmetic: (expansion) => expansion,
};

const LITERALS: Record<Quoting, (value: string) => string> = {
  none: (value) => (/^[\w@%+:,./-]+$/.test(value) ? value : `'${LITERALS.single(value)}'`),
  single: (value) => value.replaceAll("'", "'\\''"),
  ansi: (value) => value.replace(/['\\]/g, "\\$&"),
  double: (value) => value.replace(/["$`\\]/g, "\\$&"),
  heredoc: (value) => value.replace(/[$`\\]/g, "\\$&"),
  arithmetic: (value) => value,
};

export interface FilledTemplate {
  /** What runs. It names variables in place of the values, so the shell never parses a value. */
  script: string;
  variables: Record<string, string>;
  /** The same command with the values written in, for people and for policy. */
  text: string;
}

/** A placeholder that has no value leaves nothing. */
export function fillTemplate(template: Template, values: ReadonlyMap<string, string>): FilledTemplate {
  const filled: FilledTemplate = { script: "", variables: {}, text: "" };
  const names = [...values.keys()];
  for (const part of template) {
    if (typeof part === "string") {
      filled.script += part;
      filled.text += part;
      continue;
    }
    const value = values.get(part.name);
    if (value === undefined) continue;
    const variable = `PERDURE_ARGUMENT_${names.indexOf(part.name)}`;
    filled.variables[variable] = value;
    filled.script += REFERENCES[part.quoting](`\${${variable}}`);
    filled.text += LITERALS[part.quoting](value);
  }
  return filled;
}
