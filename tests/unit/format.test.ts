import { expect, test } from "@jest/globals";
import { formatRetry } from "../../core/format.ts";

test.each([
  [0, "↻ Overloaded · attempt 2"],
  [2500, "↻ Overloaded · attempt 2 in 2.5 s"],
])("a retry after %d ms reads %j", (wait, line) => {
  expect(formatRetry({ cause: "Overloaded", attempt: 1, at: 7, nextAttemptAt: 7 + wait } as any)).toBe(line);
});
