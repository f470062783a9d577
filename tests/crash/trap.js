// Inside a process under test: waits to be armed with a point, and springs when the process reaches it.

export const report = (message) => process.connected && process.send(message, () => {});

let armed;
process.on("message", (order) => {
  if ("arm" in order) armed = order.arm;
});

/** The armed fault, once: when `point` is the one that it waits for. */
export function spring(point) {
  const fault = armed;
  if (fault?.point !== point || fault.skip-- > 0) return undefined;
  armed = undefined;
  return fault;
}

export function reached(point) {
  const fault = spring(point);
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
