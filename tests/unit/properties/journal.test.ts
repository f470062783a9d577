import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { z } from "zod";
import { scriptOf } from "../../../core/phases.ts";
import { callTool } from "../../../activities/engine/calls/call-tool.ts";
import { LiveScript } from "../../../activities/engine/live/live-script.ts";
import { runScript } from "../../../activities/engine/script/run-script.ts";
import { builtIn, ToolError } from "../../../activities/engine/tool.ts";
import { openSession } from "../../../activities/engine/control/open.ts";
import { createHost, NEVER, untilCrash } from "../../support/host.ts";

let acted: number[] = [];
const input = z.object({ n: z.number() });
const double = ({ n }: { n: number }) => {
  if (n % 5 === 4) throw new ToolError(`Not ${n}`);
  return n * 2;
};
const host = await createHost([
  builtIn({
    name: "act",
    description: "",
    input,
    effects: [],
    recovery: "unknown",
    run: (args) => (acted.push(args.n), double(args)),
  }),
  builtIn({ name: "look", description: "", input, effects: ["read"], recovery: "repeat", inline: true, run: double }),
]);
const { services, store } = host;

type Tree = "act" | "look" | "outside" | [shape: "sequence" | "all" | "race" | "catch", Tree, Tree];

function trees(leaves: Tree[], shapes: string[], depth = 3): fc.Arbitrary<Tree> {
  const leaf = fc.constantFrom(...leaves);
  if (depth === 0) return leaf;
  const below = trees(leaves, shapes, depth - 1);
  return fc.oneof(leaf, {
    weight: 5,
    arbitrary: fc.tuple(fc.constantFrom(...shapes), below, below),
  }) as fc.Arbitrary<Tree>;
}

/** Plain JavaScript, so that Node can run it too. */
function sourceOf(tree: Tree) {
  let calls = 0;
  const write = (node: Tree): string => {
    if (node === "outside") return `act({ n: ${calls++} }).then(() => [Date.now(), Math.random()], String)`;
    if (typeof node === "string") return `${node}({ n: ${calls++} }).catch((error) => error.name)`;
    const [a, b] = [write(node[1]), write(node[2])];
    if (node[0] === "sequence") return `(async () => [await ${a}, await ${b}])()`;
    if (node[0] !== "catch") return `Promise.${node[0]}([${a}, ${b}])`;
    return `(async () => { try { return [await ${a}, await act({ n: ${calls++} })]; } catch { return await ${b}; } })()`;
  };
  return `return await ${write(tree)};`;
}

/** What can come between a script and its next slice. */
const cut = fc.constantFrom("none", "none", "isolate lost", "before-commit", "after-commit", "two workers");
const cuts = fc.array(cut, { minLength: 40, maxLength: 40 });
const order = fc.array(fc.nat(20), { minLength: 40, maxLength: 40 });

/** Finishes one call for each slice. `picks` chooses which, among those that are open. */
async function run(source: string, picks: number[], cutsAt: string[]) {
  acted = [];
  const sessionId = await host.newSession();
  await host.addScript(sessionId, source);
  let position = await openSession(services, { sessionId });
  for (let slice = 0; position.next.kind === "script"; slice++) {
    const { calls, ready } = position.next;
    const finished = ready ? [] : [calls[picks.shift()! % calls.length].id];
    for (const id of finished) await callTool(services, id, NEVER);
    const request = { sessionId, after: position.step, finished };
    const script = scriptOf((await store.sessions.get(sessionId))!.checkpoint.turn);
    const cutHere = cutsAt[slice] ?? "none";
    if (cutHere.endsWith("commit")) await untilCrash(runScript(host.dyingAt(cutHere), request, NEVER));
    if (cutHere === "isolate lost" && script) services.idleScripts.drop(script.id);
    const rival = cutHere === "two workers" && runScript(services, request, NEVER);
    position = await runScript(services, request, NEVER);
    if (rival) expect((await rival).step).toBe(position.step);
  }
  const session = (await store.sessions.get(sessionId))!;
  expect(session.checkpoint.turn.error).toBeUndefined();
  return { session, value: await store.records.get(session.checkpoint.turn.value!), acted };
}

async function runInNode(source: string) {
  const calls: number[] = [];
  const AsyncFunction = (async () => {}).constructor as any;
  const look = async (args: { n: number }) => double(args);
  const value = await new AsyncFunction("act", "look", source)((args: any) => (calls.push(args.n), look(args)), look);
  return { value, acted: calls };
}

const RUNS = { seed: 1, numRuns: 20, endOnFailure: true };

test("in any completion order and with any cuts, a script without a race does what it does in Node", async () => {
  const scripts = trees(["act", "act", "look"], ["sequence", "all", "catch"]).map(sourceOf);
  await fc.assert(
    fc.asyncProperty(scripts, order, cuts, async (source, picks, cutsAt) => {
      const [expected, actual] = [await runInNode(source), await run(source, [...picks], cutsAt)];
      expect(actual.value).toEqual(expected.value);
      expect(actual.acted.toSorted()).toEqual(expected.acted.toSorted());
    }),
    RUNS,
  );
});

test("no cut changes who wins a race, or the order of effects", async () => {
  const scripts = trees(["act"], ["sequence", "all", "race", "race", "catch"]).map(sourceOf);
  await fc.assert(
    fc.asyncProperty(scripts, order, cuts, async (source, picks, cutsAt) => {
      const [whole, broken] = [await run(source, [...picks], []), await run(source, [...picks], cutsAt)];
      expect([broken.value, broken.acted]).toEqual([whole.value, whole.acted]);
    }),
    RUNS,
  );
});

test("a journal replays to its result, clock and random numbers included, and runs no tool", async () => {
  const scripts = trees(["outside", "act", "look"], ["sequence", "all", "race", "catch"]).map(sourceOf);
  await fc.assert(
    fc.asyncProperty(scripts, order, cuts, async (source, picks, cutsAt) => {
      const { session, value } = await run(source, [...picks], cutsAt);
      let journal = "";
      for await (const event of store.events.read(session.id)) journal = (event as any).journal ?? journal;
      acted = [];
      const replayed = await LiveScript.replay(
        services.sandbox,
        services.store.records.readChain(journal),
        false,
        NEVER,
      );
      replayed.dispose();
      expect([replayed.end, acted]).toEqual([{ ok: true, value }, []]);
    }),
    RUNS,
  );
});
