import { ProcessTerminal, TUI } from "@earendil-works/pi-tui";
import { expect, jest, test } from "@jest/globals";
import { PromptEditor } from "../../client/chat/editor.ts";
import { EventPrinter } from "../../client/terminal/printer.ts";

test("piped output holds a retried reply once, without the attempt that broke off", () => {
  const events = [
    { type: "delta", channel: "text", text: "The total is 4" },
    { type: "retract" },
    { type: "delta", channel: "text", text: "It is 42." },
    { type: "assistant_message", text: "It is 42." },
  ];
  const { isTTY } = process.stdout;
  let output = "";
  const write = jest.spyOn(process.stdout, "write").mockImplementation((text) => Boolean((output += text)));
  process.stdout.isTTY = false;
  try {
    const printer = new EventPrinter({ work: process.stderr, echoPrompts: false });
    for (const event of events) printer.print(event as never);
  } finally {
    write.mockRestore();
    process.stdout.isTTY = isTTY;
  }
  expect(output).toBe("It is 42.\n");
});

test.each([
  ["a short paste", "all:\n\tcc -o a\ta.c"],
  ["a long one, which the editor folds", "a\tb\n".repeat(20) + "end"],
  ["one with empty cells at both ends", "\tb\t"],
])("tabs reach the prompt as tabs in %s, and when it is recalled", (_, text) => {
  const plain = (part: string) => part;
  const editor = new PromptEditor(new TUI(new ProcessTerminal()), { borderColor: plain, selectList: {} as never });
  const lines: string[] = [];
  editor.onLine = (line) => lines.push(line);
  editor.handleInput(`\u001b[200~${text}\u001b[201~`);
  expect(editor.render(40).join("")).not.toMatch(/[\t\ufdd0]/);
  editor.handleInput("\r");
  editor.addToHistory(text);
  for (const key of ["\u001b[A", "\r"]) editor.handleInput(key);
  expect(lines).toEqual([text, text]);
});
