import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { ToolError } from "../../../activities/engine/tool.ts";
import { createDriver, recordingTool } from "../../support/driver.ts";

let refused: number | undefined;
let results: number[] = [];
const act = recordingTool("act", ({ n }) => {
  if (n === refused) throw new ToolError("Not now");
  return { next: n * 2 + (results.shift() ?? 0) };
});
const driver = await createDriver([act.tool]);

type Tree = "same" | "own" | "timer" | [shape: "sequence" | "all" | "chain" | "branch", Tree, Tree];

function trees(depth = 3): fc.Arbitrary<Tree> {
  const leaf = fc.constantFrom<Tree>("own", "own", "same", "timer");
  if (depth === 0) return leaf;
  const inner = fc.tuple(fc.constantFrom("sequence", "all", "chain", "branch"), trees(depth - 1), trees(depth - 1));
  return fc.oneof(leaf, { weight: 6, arbitrary: inner as fc.Arbitrary<Tree> });
}

/** Plain JavaScript, so that Node can run it too. It has a bug at its `bug`th leaf. */
function sourceOf(tree: Tree, bug = -1) {
  let leaves = 0;
  const write = (node: Tree): string => {
    if (typeof node === "string") {
      const n = ++leaves;
      if (n === bug) return 'Promise.reject(new Error("bug"))';
      return node === "timer" ? "sleep(0)" : `act({ n: ${node === "same" ? 0 : n} })`;
    }
    const [a, b, n] = [write(node[1]), write(node[2]), 100 * ++leaves];
    if (node[0] === "all") return `Promise.all([${a}, ${b}])`;
    if (node[0] === "sequence") return `(async () => { await ${a}; await ${b}; })()`;
    if (node[0] === "branch")
      return `(async () => { if ((await act({ n: ${n} })).next % 2) await ${a}; else await ${b}; })()`;
    return `(async () => { await ${a}; await act({ n: (await act({ n: ${n} })).next }); await ${b}; })()`;
  };
  return `await ${write(tree)};`;
}

async function effectsInNode(source: string) {
  const calls: number[] = [];
  const AsyncFunction = (async () => {}).constructor as any;
  await new AsyncFunction("act", "sleep", source)(
    async ({ n }) => (calls.push(n), { next: n * 2 }),
    async () => {},
  );
  return calls.sort();
}

const picks = fc.array(fc.nat(20), { minLength: 60, maxLength: 60 });
const TOLERANTLY = "\nfunction tolerantly(args: { n: number }) { return act(args).catch(() => ({ next: -1 })); }";
const RUNS = { seed: 1, numRuns: 20, endOnFailure: true };

test("wherever a script fails and however its calls end, it and its amends have the effects of one clean run", async () => {
  const failure = fc.record({ kind: fc.constantFrom("bug", "tool", "cancel"), at: fc.integer({ min: 1, max: 8 }) });
  await fc.assert(
    fc.asyncProperty(
      trees(),
      fc.array(failure, { minLength: 1, maxLength: 2 }),
      picks,
      async (tree, failures, order) => {
        act.calls.length = 0;
        const session = await driver.session();
        const pick = (count: number) => (order.shift() ?? 0) % count;
        let directive: string | undefined;
        for (const { kind, at } of [...failures, { kind: "none", at: 0 }]) {
          refused = kind === "tool" ? at : undefined;
          const until = () => kind === "cancel" && act.calls.length >= at;
          let result = await session.run(sourceOf(tree, kind === "bug" ? at : -1), { directive, pick, until });
          if (result.state === "running") result = await session.cancel();
          if (result.state === "completed") break;
          // A cancel before the script's start leaves nothing to amend.
          if (result.report !== undefined) directive = "amend";
        }
        expect(act.calls.map(({ n }) => n).sort()).toEqual(await effectsInNode(sourceOf(tree)));
      },
    ),
    RUNS,
  );
});

test("whatever a script's results turn out to be, no effect runs that a grant or an answer did not allow", async () => {
  const answers = fc.array(fc.constantFrom("plan", "plan", "strike", "approve", "deny"), {
    minLength: 60,
    maxLength: 60,
  });
  refused = undefined;
  await fc.assert(
    fc.asyncProperty(trees(), answers, picks, picks, async (tree, choices, surprises, order) => {
      act.calls.length = 0;
      results = surprises;
      const session = await driver.session();
      const pick = (count: number) => (order.shift() ?? 0) % count;
      const allowed: number[] = [];
      let { pending } = await session.run(sourceOf(tree).replace(/act\(/g, "tolerantly(") + TOLERANTLY, {
        yes: false,
        pick,
      });
      while (pending.length > 0) {
        const choice = choices.shift() ?? "approve";
        if (choice === "approve" || choice === "deny") {
          await session[choice]();
          if (choice === "approve") allowed.push(pending[0].arguments.n);
        } else {
          const { id, calls } = await session.plan();
          const strike = choice === "strike" ? [calls.findLastIndex(({ firm }) => firm)] : [];
          await session.approve({ plan: id, strike });
          const granted = calls.filter(
            ({ firm, verdict }, index) => firm && verdict === "ask" && !strike.includes(index),
          );
          allowed.push(...granted.map((call: any) => call.arguments.n));
        }
        ({ pending } = await session.drive({ pick }));
        const unused = [...allowed];
        for (const { n } of act.calls) expect(unused.splice(unused.indexOf(n) >>> 0, 1)).toEqual([n]);
      }
    }),
    RUNS,
  );
});
