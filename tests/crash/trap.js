// Inside a process under test: waits to be armed with a point, and springs when the process reaches it.

export const report = (message) => process.connected && process.send(message, () => {});

const armed = new Map();
export const arm = (fault) => armed.set(fault.point, fault);
process.on("message", (order) => {
  if (order.arm) arm(order.arm);
  if (order.disarm) armed.delete(order.disarm.point);
});

/**
 * The fault that waits for `point`, once. `sharedIn` is the session in whose shared activity that point is, if any. A fault
 * that is aimed at such an activity lets other points pass.
 */
export function spring(point, sharedIn) {
  const fault = armed.get(point);
  if (!fault || (fault.shared && !sharedIn) || fault.skip-- > 0) return undefined;
  armed.delete(point);
  return { ...fault, sharedIn };
}

export function reached(point, sharedIn) {
  const fault = spring(point, sharedIn);
  if (!fault) return;
  report({ hit: fault });
  process.kill(process.pid, fault.signal);
}

/** Replaces a method with `wrapper(callOriginal, args, self)`. */
export function around(owner, name, wrapper) {
  const original = owner[name];
  if (typeof original !== "function") throw new Error(`There is no method ${name} to wrap any more.`);
  owner[name] = function (...args) {
    return wrapper(() => original.apply(this, args), args, this);
  };
}
