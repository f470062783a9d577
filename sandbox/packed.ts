import type { Delivery } from "./engine.ts";

/**
 * A delivery as it travels from the worker to the script, which is the first to read it. A lone text, as in a loop of
 * reads, goes beside the JSON: escaping it would be much of the exchange's cost.
 */
export type Packed = [json: string] | [json: string, text: string];

export function pack(delivery: Delivery): Packed {
  const { settled, clock, aheadMs } = delivery;
  const only = settled.length === 1 ? settled[0] : undefined;
  const text = only?.outcome.ok ? only.outcome.value : undefined;
  if (!only || typeof text !== "string" || !text.isWellFormed()) return [JSON.stringify(delivery)];
  return [JSON.stringify({ settled: [{ id: only.id }], clock, aheadMs }), text];
}

/** `parse` is for a place where a script may have replaced `JSON.parse`. */
export function unpack([json, text]: Packed, parse: JSON["parse"] = JSON.parse): Delivery {
  const delivery = parse(json) as Delivery;
  if (text !== undefined) delivery.settled[0] = { id: delivery.settled[0]!.id, outcome: { ok: true, value: text } };
  return delivery;
}
