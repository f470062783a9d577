import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { isActive } from "../../dist/core/session.js";
import { effectsOf, prepareWorkspace } from "./ledger.js";
import { PROBE, PROBE_REPLY } from "./model.js";
import { scenario as generate } from "./scenario.js";

/** Sessions count as wedged once none of them has taken a step for this long, with every fault over. */
const WEDGED_MS = 90_000;

/** False if `isMet` has not come true in time. */
export async function within(ms, isMet) {
  for (const deadline = Date.now() + ms; !(await isMet()); await delay(150)) if (Date.now() > deadline) return false;
  return true;
}

/** Keeps the round's client supplied with sessions. */
export class Sessions {
  all = [];
  #rig;
  #scenarios;
  #plan;
  #interventions = [];
  #isOpen = true;

  constructor(rig, scenarios, plan) {
    this.#rig = rig;
    this.#scenarios = scenarios;
    this.#plan = plan;
    rig.client.on("ready", () => this.#live().forEach((session) => this.#hand(session)));
    rig.client.on("ended", ({ ended }) => this.#end(ended));
    this.refill();
  }

  /** Lets some work happen between two faults, so that the next one has something to hit. */
  async waitForProgress() {
    const before = await this.steps();
    await within(30_000, async () => (await this.steps()) > before);
  }

  /** Cancels, pauses or terminates a session that has begun: `wanted`, or any. Each gets at most one of these. */
  intervene(action, random, wanted) {
    const isFit = ({ scenario, begun }) => (wanted ? wanted.split(".")[0] === scenario.id : begun);
    const session = random.pick(this.#live().filter((live) => isFit(live) && !live.intervention));
    if (!session) return false;
    session.intervention = action;
    const { operator } = this.#rig;
    const { id } = session.scenario;
    const terminate = async () => (await operator.backend.temporal()).workflow.getHandle(id).terminate();
    // The fault that it races may turn the request away, which is no finding.
    this.#interventions.push((action === "terminate" ? terminate() : operator[action](id)).catch(() => {}));
    return true;
  }

  async drain(find) {
    this.#isOpen = false;
    await Promise.all(this.#interventions);
    const unfinished = async () => {
      const subagents = await Promise.all(
        this.all.map(({ scenario }) => this.#rig.store.sessions.subagentsOf(scenario.id)),
      );
      return [...this.#live().map(({ scenario }) => scenario), ...subagents.flat().filter(isActive)];
    };
    if (!(await this.#whileMoving(async () => (await unfinished()).length === 0)))
      for (const { id } of await unfinished()) find("wedged", `${id} stands still`);
  }

  /** Every session must take another prompt, with a transcript that the model's server accepts. */
  async probe(find) {
    const waiting = new Set(this.all.filter(({ ending }) => ending).map(({ scenario }) => scenario.id));
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const ask = async (id) => {
      const send = () => this.#rig.operator.send(id, PROBE, { idempotencyKey: "probe" });
      // PostgreSQL ends this process's transaction too, if another round keeps it busy for long.
      const turn = await send().catch(send);
      const { state, text, error } = await turn.result({ signal: stop.signal });
      if (text !== PROBE_REPLY) find("wedged", `${id} took no further prompt: ${state} ${error?.message ?? ""}`);
      waiting.delete(id);
    };
    const asked = Promise.all([...waiting].map(ask));
    await Promise.race([asked, this.#whileMoving(() => waiting.size === 0)]);
    stop.abort();
    await asked;
  }

  async #whileMoving(isDone) {
    while (!(await isDone())) {
      const before = await this.steps();
      if (!(await within(WEDGED_MS, async () => (await this.steps()) > before || isDone()))) return false;
    }
    return true;
  }

  async steps() {
    const rows = await this.#rig.store.database.rows("SELECT id, step FROM sessions");
    for (const session of this.#live()) session.begun = rows.some(({ id, step }) => id === session.scenario.id && step);
    return rows.reduce((sum, { step }) => sum + step, 0);
  }

  #live() {
    return this.all.filter(({ ending }) => !ending);
  }

  #hand({ scenario, workspace }) {
    if (this.#rig.client.ready) this.#rig.client.send({ scenario, workspace });
  }

  #end(ending) {
    const session = this.all.find(({ scenario }) => scenario.id === ending.id);
    session.ending ??= ending;
    // On a full disk SQLite cannot even be read.
    if (!this.#rig.isFull) session.effectsAtEnd ??= effectsOf(this.#rig, ending.id, session.workspace);
    this.refill();
  }

  refill() {
    while (this.#isOpen && !this.#rig.isFull && this.#live().length < this.#plan.sessionsAtOnce) {
      const scenario = generate(this.#plan, this.all.length, this.#rig.world);
      const session = { scenario, workspace: join(this.#rig.disk, scenario.id) };
      prepareWorkspace(session.workspace, scenario);
      this.#scenarios.set(scenario.id, scenario);
      this.all.push(session);
      this.#hand(session);
    }
  }
}
