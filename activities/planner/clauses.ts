import { type DateRequest, readDateRequest } from "./date-grammar.ts";
import { binary, call, type Expression, PREVIOUS } from "./expression.ts";
import { readDivisor, readExpression, readList, readRounding, readSum } from "./grammar.ts";
import { readQuantity, readTarget, REFERENCES, SEPARATORS } from "./operands.ts";
import { lastUnit, percentage, readSpecialQuestion, value, type ValueRequest } from "./questions.ts";
import { Cursor, NotUnderstood, tokenize } from "./tokens.ts";

/** One step of a prompt. "then", "and" and punctuation divide them. */
export type Clause = ValueRequest | DateRequest;

/** Far above any real question. It bounds the depth of recursion and the time spent on backtracking. */
const MAX_TOKENS = 400;

const COURTESIES =
  "hi|hello|hey|ok|okay|so|now|next|first|finally|also|after that|lastly|can you|could you|would you|will you|do you know|i need|i need to|i need you to|i want|i want to|i want you to|know|question|task|answer briefly|be brief|i would like|i ' d like|to know|help me|quick question|quickly|just|if|you";
const QUESTIONS =
  "what|what is|what was|what are|what temperature is|what length is|what weight is|what number is|what does|what would|what will|what about|how about|what do you get if you|what do you get when you|what do i get if i|how much|how much is|how much are|how much does|how many|how|at what|which|when|calculate|calc|compute|evaluate|work out|figure out|solve|find|find out|get|give|give me|show|show me|tell me|tell me about|what do you know about|explain|define|look up|lookup|search|search for|search the corpus for|search the docs for|search the knowledge base for|convert|change|turn|express|put|take|start with|the value of|the result of|the answer to";
const CONTINUATIONS = "+|*|/|^|x|plus|times|multiplied|divided|over|mod|squared|cubed|to the|rounded";
const ARITHMETIC_WORDS =
  /^([-+*/^%]|plus|minus|times|twice|double|triple|half|third|quarter|each|every|per|more|less|not|square|squared|cubic|below|under|daily)$/;

export function readClauses(prompt: string): Clause[] {
  const cursor = new Cursor(prompt.length > MAX_TOKENS * 20 ? [] : tokenize(prompt));
  if (cursor.tokens.length > MAX_TOKENS) cursor.fail();
  const clauses: Clause[] = [];
  for (;;) {
    while (cursor.take(`${SEPARATORS}|${COURTESIES}`));
    if (cursor.done) return clauses.length > 0 ? clauses : cursor.fail();
    const isFirst = clauses.length === 0;
    const whole = (read: () => Clause | undefined): Clause | undefined =>
      cursor.attempt(() => {
        const clause = read();
        cursor.take("in total|in all|altogether|together|equal|equals|equal to|is|be|make|again|instead|now|ago");
        return cursor.done || cursor.sees(SEPARATORS) ? clause : undefined;
      });
    const clause =
      cursor.attempt(() => readDateRequest(cursor)) ??
      whole(() => readValueRequest(cursor, isFirst)) ??
      whole(() => readGiven(cursor));
    if (!clause) throw new NotUnderstood();
    clauses.push(clause);
  }
}

/** A statement with exactly one quantity and no arithmetic in it: "I ran 5 km this morning". */
function readGiven(cursor: Cursor): ValueRequest | undefined {
  const found: Expression[] = [];
  while (!cursor.done && !cursor.sees(SEPARATORS)) {
    const isNegative = cursor.peek(1).value !== undefined && cursor.take("-|minus|negative");
    if (ARITHMETIC_WORDS.test(cursor.peek().text)) return undefined;
    const of = readQuantity(cursor);
    if (of) found.push(isNegative ? { kind: "negative", of } : of);
    else cursor.at++;
  }
  return found.length === 1 ? { kind: "value", expression: found[0]!, isGiven: true } : undefined;
}

function readValueRequest(cursor: Cursor, isFirst: boolean): ValueRequest | undefined {
  const start = cursor.at;
  const followsAnd = !isFirst && cursor.peek(-1).text === "and";
  for (;;) {
    const special = cursor.attempt(() => readSpecialQuestion(cursor));
    if (special) return special;
    if (cursor.sees("take away") || !cursor.take(QUESTIONS)) break;
    cursor.take(":");
  }
  const isAsked = cursor.at > start;

  const unit = readTarget(cursor) ?? cursor.attempt(() => (followsAnd || isAsked ? lastUnit(cursor) : undefined));
  if (unit) {
    const of =
      cursor.attempt(() => (cursor.take(":|, what is|, how much is") ? readExpression(cursor) : undefined)) ?? PREVIOUS;
    return value(readExpression(cursor, { kind: "convert", of, unit }), { keepsPrevious: followsAnd && !isAsked });
  }
  const command = readCommand(cursor) ?? (cursor.sees("to|with") && readRounding(cursor, PREVIOUS));
  if (command) return value(readExpression(cursor, command));
  const subtracts = !isAsked && cursor.sees("minus") && (!isFirst || cursor.tokens.length - cursor.at <= 3);
  if (subtracts || cursor.sees(CONTINUATIONS)) return value(readExpression(cursor, PREVIOUS));

  const expression = readExpression(cursor);
  if (cursor.take("is what % of|is what percentage of|as a % of|as a percentage of"))
    return percentage(expression, readSum(cursor));
  if (cursor.take("as a %|as a percentage|in %")) return percentage(expression, undefined);
  // Bare words are a lookup only when they are asked for, or "fix the build" would be one.
  const inner = expression.kind === "convert" ? expression.of : expression;
  if (inner.kind === "lookup" && !isAsked && (inner === expression || /\d/.test(inner.query))) return undefined;
  return value(expression);
}

/** "add 3 to 4", and with one side left out, "add 3". */
function readCommand(cursor: Cursor): Expression | undefined {
  if (cursor.sees("add up|add together")) return undefined;
  const verb = cursor.take(
    "add|subtract|take away|take off|deduct|multiply|divide|split|increase|decrease|reduce|raise|round",
  );
  if (!verb) return undefined;
  if (verb === "raise") return cursor.sees("to") ? PREVIOUS : readSum(cursor);
  if (verb === "round") {
    const of =
      cursor.done || cursor.sees(`to|up|down|${SEPARATORS}`) || cursor.take(REFERENCES) ? PREVIOUS : readSum(cursor);
    return readRounding(cursor, of) ?? call("round", of);
  }
  if (verb === "add") {
    const list = readList(cursor);
    const start = cursor.take("to") ? [readSum(cursor)] : list.length > 1 ? [] : [PREVIOUS];
    return [...start, ...list].reduce((left, right) => binary("+", left, right));
  }
  if (/^(subtract|take|deduct)/.test(verb)) {
    const amount = readSum(cursor);
    return binary("-", cursor.take("from") ? readSum(cursor) : PREVIOUS, amount);
  }
  const left = cursor.sees("by") ? PREVIOUS : readSum(cursor);
  // "multiply 3 times 4" is whole already.
  if (left.kind === "binary" && !cursor.sees("by|and|with")) return left;
  cursor.expect(verb === "multiply" ? "by|and|with" : "by");
  const operator = ({ multiply: "*", divide: "/", split: "/", increase: "+" } as const)[verb] ?? "-";
  return binary(operator, left, readDivisor(cursor));
}
