import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { replaceFile } from "../../core/host/files/replace-file.ts";
import { tempFolder } from "../support/basics.ts";

test("the new content is private, whatever the old file's mode", () => {
  const file = join(tempFolder({ state: "old" }), "state");
  replaceFile(file, "new");
  expect(readFileSync(file, "utf8")).toBe("new");
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("a write that fails leaves nothing behind", () => {
  const folder = tempFolder({ "state/inner": "" });
  expect(() => replaceFile(join(folder, "state"), "new")).toThrow(/EISDIR/);
  expect(readdirSync(folder)).toEqual(["state"]);
});
