let [a, b, c, counter] = [0, 0, 0, 0];

export function setSeed(words: number[]): void {
  [a = 0, b = 0, c = 0, counter = 0] = words;
}

/** 32 bits from Chris Doty-Humphrey's sfc32. A change here would break the replay of every parked script. */
function next(): number {
  const result = (a + b + counter) | 0;
  counter = (counter + 1) | 0;
  a = b ^ (b >>> 9);
  b = (c + (c << 3)) | 0;
  c = (((c << 21) | (c >>> 11)) + result) | 0;
  return result >>> 0;
}

export function random(): number {
  return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

export const randomFunctions = {
  randomUUID: (): string =>
    "xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx".replace(/[xv]/g, (digit) =>
      (digit === "x" ? next() & 15 : 8 + (next() & 3)).toString(16),
    ),
  getRandomValues<T extends ArrayBufferView>(array: T): T {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    for (let index = 0; index < bytes.length; index++) bytes[index] = next();
    return array;
  },
};
