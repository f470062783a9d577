import { bundledTasks } from "../evals/suites.ts";

export interface Sample {
  title: string;
  kind: "prompt" | "typescript";
  text: string;
}

export interface SavedTrace {
  /** Its file in traces/, which tooling/record-traces.js writes. */
  name: string;
  title: string;
  description: string;
}

export const SAVED_TRACES: SavedTrace[] = [
  {
    name: "worker-kill",
    title: "A worker is killed",
    description: "SIGKILL in the middle of a script. It goes on, and no command runs twice. Scripted model.",
  },
  {
    name: "faults",
    title: "Injected faults",
    description: "Calls fail at random and recover through the real retry path. Offline planner.",
  },
  {
    name: "subagents",
    title: "Subagents and an approval",
    description: "Two subagents work side by side, then a write waits for a person. Scripted model.",
  },
];

const SCRIPTS: Record<string, string> = {
  "Approve a command": `// A command waits for you, however long you take.
const run = await shell({ command: "date -u" });
return run.stdout.trim();`,
  "Answer a question": `const name = await ask_user({ question: "What is your name?" });
return \`Hello, \${name}.\`;`,
  "Pause, resume or cancel": `for (let second = 1; second <= 30; second++) await sleep(1000);
return "Half a minute has passed.";`,
  "10,000 calls": `await store("step", 1);
let total = 0;
for (let round = 0; round < 100; round++) {
  const calls = Array.from({ length: 100 }, () => load("step"));
  for (const step of await Promise.all(calls)) total += step;
}
return total;`,
};

/** Each works with no key: the offline planner answers the prompts, and scripts need no model. */
export function samples(): Sample[] {
  const longestFirst = bundledTasks().toSorted((a, b) => b.calls.length - a.calls.length);
  return [
    ...longestFirst.map(({ prompt }): Sample => ({ title: prompt, kind: "prompt", text: prompt })),
    ...Object.entries(SCRIPTS).map(([title, text]): Sample => ({ title, kind: "typescript", text })),
  ];
}
