import { distance } from "fastest-levenshtein";
import * as ts from "typescript/ast";
import type { Diagnostic } from "typescript/async";
import type { ErrorInfo } from "../../core/errors.ts";
import { isLongInteger } from "../../core/json.ts";
import { oneLine, plural, shorten } from "../../core/text.ts";
import type { FunctionDeclaration } from "../../core/tools.ts";
import { adviceFor, PROCESS_ADVICE } from "./advice.ts";
import { NAMESPACE_TYPE } from "./declarations.ts";
import { isHarmless } from "./leniency.ts";
import { type Member, memberAt, type Namespace } from "./namespace.ts";
import { lineComment, signatureOf } from "./signature.ts";
import { assignedProperties, calledAt, keysOf, nodesAt, originOf, forEachNode } from "./syntax.ts";

export interface Problem {
  position: number;
  message: string;
  /** The function whose signature would help. */
  about?: Member;
}

interface Scope {
  file: ts.SourceFile;
  namespace: Namespace;
  directOnly: readonly string[];
}

const SHOWN_PROBLEMS = 8;
const DECLARATION_LENGTH = 3000;
const UNKNOWN_NAME = [2304, 2552, 2580, 2581, 2583, 2584, 2591, 2592, 2867, 2868];
const UNKNOWN_MEMBER = [2305, 2339, 2551, 2614, 2724, 7052, 7053];

function nearest(name: string, members: Iterable<Member>): Member | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const wanted = plain(name.slice(0, 200));
  let best: { member?: Member; gap: number } = { gap: Math.floor(wanted.length / 4) + 1 };
  for (const member of members) {
    const gap = distance(wanted, plain(member.original));
    if (gap < best.gap) best = { member, gap };
  }
  return best.member;
}

/** Explains a name or a chain of keys that reaches no function. */
function explainUnknown(keys: string[], { namespace, directOnly }: Scope): Omit<Problem, "position"> | undefined {
  const written = keys.join(".");
  const name = keys.at(-1)!;
  if (directOnly.some((tool) => tool === written || tool.startsWith(`${written}.`))) {
    return { message: `${written} is a tool, not a function of scripts. Call it directly, outside execute_code.` };
  }
  const ofProcess = keys[0] === "process" && Object.hasOwn(PROCESS_ADVICE, name) ? PROCESS_ADVICE[name] : undefined;
  const advice = keys.length === 1 ? adviceFor(name) : ofProcess;
  if (advice) return { message: `Scripts have no ${written}. ${advice}` };
  const parent = keys.slice(0, -1).reduce<Member | undefined>((at, key) => at && memberAt(at, key), namespace.root);
  const siblings = [...(parent?.members.values() ?? [])];
  const meant = nearest(name, siblings) ?? nearest(name, namespace.functions.values());
  if (meant) return { message: `There is no ${written}. Did you mean ${meant.names.join(".")}?`, about: meant };
  if (keys.length === 1) return undefined;
  const known = shorten(siblings.map(({ names }) => names.at(-1)).join(", "), 400);
  return { message: `There is no ${written}.${known && ` ${parent!.names.join(".")} has: ${known}.`}` };
}

/** The call that made the promise which `nodes` use as if it were its value. */
function unawaitedCall(nodes: ts.Node[]): ts.Node | undefined {
  let [value, parent] = nodes;
  if (parent && (ts.isPropertyAccessExpression(parent) || ts.isElementAccessExpression(parent)))
    value = parent.expression;
  else if (parent && ts.isPropertyAssignment(parent)) value = parent.initializer;
  else if (parent && ts.isCallExpression(parent) && parent.expression === value) value = parent;
  else if (parent && ts.isBindingElement(parent)) value = nodes.find(ts.isVariableDeclaration)?.initializer;
  if (!value || !ts.isIdentifier(value)) return value && ts.isCallExpression(value) ? value : undefined;
  const initializer = originOf(value.text, nodes)?.from;
  return initializer && ts.isCallExpression(initializer) ? initializer : undefined;
}

function explain(diagnostic: Diagnostic, nodes: ts.Node[], scope: Scope): Omit<Problem, "position"> {
  const { code, text } = diagnostic;
  const word = scope.file.text.slice(diagnostic.pos, diagnostic.end);
  if (UNKNOWN_NAME.includes(code)) {
    // TypeScript's own advice on these is to install types or change its options.
    return explainUnknown([word], scope) ?? { message: code === 2552 ? text : `Cannot find name '${word}'.` };
  }
  if (UNKNOWN_MEMBER.includes(code) && text.includes(NAMESPACE_TYPE)) {
    const access = nodes.find((node) => keysOf(node).length > 1 && node.end >= diagnostic.end);
    const explained = explainUnknown(access ? keysOf(access) : [word], scope);
    if (explained) return explained;
  }
  if (UNKNOWN_MEMBER.includes(code) && /typeof import|odule '|randomUUID/i.test(text) && adviceFor(word)) {
    return { message: `Scripts have no ${word}. ${adviceFor(word)}` };
  }
  let cause = diagnostic;
  while (cause.messageChain?.length) cause = cause.messageChain.at(-1)!;
  const message = [...new Set([text, cause.text])]
    .map((part) => shorten(part.replace(/ Do you need to change your target.*/, ""), 300))
    .join(" ");
  if (code === 2801 || /(?<!to )(?<!parameter of )type 'Promise</i.test(text)) {
    const call = unawaitedCall(nodes);
    const fix = call ? `write \`await ${oneLine(call.getText())}\`` : "put `await` before the call";
    return { message: `${message} An await is missing: ${fix}.` };
  }
  return { message, about: calledAt(nodes, scope.namespace.root) };
}

/** An id that is written as a number would silently become another id. */
function roundedLiterals(file: ts.SourceFile): Problem[] {
  const problems: Problem[] = [];
  if (!/[\d_]{16}/.test(file.text)) return problems;
  forEachNode(file, (node) => {
    const digits = ts.isNumericLiteral(node) ? node.getText().replaceAll("_", "") : undefined;
    if (!isLongInteger(digits) || Number(digits).toLocaleString("en", { useGrouping: false }) === digits) return;
    const message = `A number cannot hold all the digits of ${digits}. Write "${digits}", which tools also take where they want a number.`;
    problems.unshift({ position: node.getStart(), message });
  });
  return problems;
}

/** The diagnostics that refuse a script, each with what to write instead. */
export function typeProblems(diagnostics: readonly Diagnostic[], scope: Scope): Problem[] {
  let assigned: Set<string> | undefined;
  const isAssigned = (name: string): boolean => (assigned ??= assignedProperties(scope.file)).has(name);
  const hasLongInteger = /\d{16}/.test(scope.file.text);
  const problems = roundedLiterals(scope.file);
  for (const diagnostic of diagnostics) {
    const nodes = (): ts.Node[] => nodesAt(scope.file, diagnostic.pos);
    const inCall = (): boolean => calledAt(nodes(), scope.namespace.root) !== undefined;
    if (isHarmless(diagnostic, { inCall, isAssigned, hasLongInteger })) continue;
    const isShown = problems.length < SHOWN_PROBLEMS;
    problems.push({ position: diagnostic.pos, ...(isShown ? explain(diagnostic, nodes(), scope) : { message: "" }) });
  }
  return problems;
}

/** The prompt may have shown the function only in brief, so this adds its descriptions if they are not too long. */
function declarationOf(tool: FunctionDeclaration, names: string[]): string {
  const print = (described: boolean): string => {
    const { takes, gives, types } = signatureOf(tool, names.at(-1)!, described);
    const description = described && tool.description.trim() ? [lineComment(tool.description)] : [];
    return [`Signature: ${names.join(".")}${takes}: ${gives}`, ...types, ...description].join("\n");
  };
  const described = print(true);
  return described.length <= DECLARATION_LENGTH ? described : shorten(print(false), DECLARATION_LENGTH);
}

export function refusal(name: string, problems: Problem[], source: string): ErrorInfo {
  const shown = problems.slice(0, SHOWN_PROBLEMS);
  const lines = shown.map(({ position, message }) => {
    const before = source.slice(0, position).split("\n");
    return `line ${before.length}, column ${before.at(-1)!.length + 1}: ${message}`;
  });
  if (problems.length > shown.length) lines.push(`… and ${plural(problems.length - shown.length, "more problem")}.`);
  for (const member of new Set(shown.map(({ about }) => about))) {
    if (member?.declaration) lines.push(declarationOf(member.declaration, member.names));
  }
  return { name, message: lines.join("\n") };
}
