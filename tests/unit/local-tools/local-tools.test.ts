import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { readClock } from "../../../activities/planner/tools/clock.ts";
import { CORPUS } from "../../../activities/planner/tools/corpus.ts";
import { evaluate } from "../../../core/arithmetic.ts";
import { findUnit, UNITS } from "../../../core/units.ts";
import { callTool } from "../planner/support.ts";

test.each([
  ["2 + 3 * 4", 14],
  ["-2^2", -4],
  ["2 ** -1", 0.5],
  ["2^3^2", 512],
  ["0.1 + 0.2", 0.3],
  ["1,234.5 × 2", 2469],
  ["max(1,200)", 200],
  ["12% of 50", 6],
  ["17 % 5", 2],
  ["5! / 3!", 20],
  ["round(1.005, 2)", 1.01],
  ["round(-2.5)", -3],
  ["log(8, 2) + log10(1e3)", 6],
  ["2^53 - 1", Number.MAX_SAFE_INTEGER],
  ["0 * -1", 0],
  ["sqrt 16 + 1", 5],
  ["floor(log(1000))", 3],
  ["floor(4.35 * 100)", 435],
  ["ceil(1.1 * 100)", 110],
  ["floor(1000^(1/3))", 10],
  ["floor(2.9999999999)", 2],
  ["log(1000)!", 6],
  ["0.3 % 0.1", 0],
  ["-7.5 % 2", -1.5],
  ["0.1 + 0.2 - 0.3", 0],
  ["1000000.1 - 1000000", 0.1],
  ["(1/3 - 0.3) * 30", 1],
  ["1e-20 + 1e-21", 1.1e-20],
  ["sin(pi) + cos(pi / 2)", 0],
  ["sin(1e-20)", 1e-20],
])("calculator: %s is %d", async (expression, value) => {
  expect(await callTool("calculator", { expression })).toBe(value);
});

test.each([
  ["1 / 0", "division by zero"],
  ["1 / (0.1 + 0.2 - 0.3)", "division by zero"],
  ["tan(pi / 2)", "out of range"],
  ["sqrt(-1)", "not a real number"],
  ["1 / (9^9^9)", "out of range"],
  ["1e15!", "out of range"],
  ["(1 + 2", "ends too soon"],
  ["", "ends too soon"],
  ["1 2", '"2" is unexpected'],
  ["sqrt(1, 2)", "too many"],
  ["process.exit(1)", '"process" is unexpected'],
  ["constructor(1)", '"constructor" is unexpected'],
  ["(".repeat(5000), "nested over"],
  ["1+".repeat(6000), "characters long"],
])("calculator refuses bad input (%#)", async (expression, message) => {
  await expect(callTool("calculator", { expression })).rejects.toThrow(message);
});

test("any text gives a finite number or an ArithmeticError", () => {
  const pieces = fc.constantFrom(..."0 7 .5 1e3 . , + - * / % ^ ! ( ) pi e sqrt max round x of".split(" "), " ");
  const property = fc.property(fc.array(pieces, { maxLength: 9 }), (parts) => {
    try {
      return Number.isFinite(evaluate(parts.join("")));
    } catch (error: any) {
      return error.name === "ArithmeticError";
    }
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});

test.each([
  [1, "Miles", "kilometres", 1.609344],
  [1, "nautical mile", "m", 1852],
  [1, "stone", "lbs", 14],
  [1, "lb.", "g", 453.59237],
  [32, "°F", "degrees Celsius", 0],
  [-459.67, "F", "K", 0],
  [-40, "c", "f", -40],
])("unit_convert: %d %s in %s is %d", async (value, from, to, result) => {
  expect(await callTool("unit_convert", { value, from, to })).toBe(result);
});

test.each([
  [1, "kg", "km", "a mass (kg) cannot be converted to a length (km)"],
  [1, "ton", "kg", "short ton, long ton"],
  [1, "ms", "km", '"ms" is not a unit'],
  [-1, "K", "C", "below absolute zero"],
])("unit_convert refuses %d %s in %s", async (value, from, to, message) => {
  await expect(callTool("unit_convert", { value, from, to })).rejects.toThrow(message);
});

test("no unit's symbol or name is taken by another", () => {
  for (const unit of UNITS) expect([findUnit(unit.symbol), findUnit(unit.name)]).toEqual([unit, unit]);
});

test("every fact is the best result for its title, and its text gives its figure", async () => {
  for (const fact of CORPUS) {
    expect((await callTool("local_search", { query: fact.title }))[0]).toEqual(fact);
    const figures = fact.text.replaceAll(",", "").match(/\d[\d.]*(e\d+)?/g) ?? [];
    if (fact.value !== null) expect(figures.map(Number)).toContain(fact.value);
  }
  expect(await callTool("local_search", { query: "height of Mont Blanc" })).toEqual([]);
});

test("the clock follows daylight saving, a city's name and the shell's zone", async () => {
  const read = (iso: string, place?: string, local?: string) => readClock(new Date(iso), place, local).iso;
  expect(read("2030-01-01T00:00:00Z", "new york")).toBe("2029-12-31T19:00:00-05:00");
  expect(read("2030-07-01T04:00:00Z", "America/New_York")).toBe("2030-07-01T00:00:00-04:00");
  expect(read("2030-01-01T00:00:00Z", "São Paulo")).toBe("2029-12-31T21:00:00-03:00");
  expect(read("2030-01-01T00:00:00Z", undefined, "Asia/Kolkata")).toBe("2030-01-01T05:30:00+05:30");
  await expect(callTool("now", { timezone: "Atlantis" })).rejects.toThrow("not a time zone");
});
