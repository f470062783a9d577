import { randomUUID } from "node:crypto";
import { expect, test } from "@jest/globals";
import { Unanswered } from "../../../client/mcp/unanswered.ts";
import { tempFolder } from "../../support/basics.ts";

test("a lost answer is still owed to its caller after someone else has seen the result", () => {
  const perdure = { home: tempFolder() };
  const notesOf = (name: string) => new Unanswered({ perdure, idOf: () => name } as never);
  const attempt = { script: "digest", sessionId: "s", key: randomUUID(), input: 1 };
  notesOf("ada").leave(attempt);
  notesOf("operator").answered(attempt);
  expect(notesOf("ada").lost()).toEqual([attempt]);
  notesOf("ada").answered(attempt);
  expect(notesOf("ada").lost()).toEqual([]);
});
