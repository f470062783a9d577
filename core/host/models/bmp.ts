// sharp reads every supported image format but this one.

const FILE_HEADER = 14;
const [PLAIN, RLE8, RLE4, BIT_FIELDS] = [0, 1, 2, 3];
const MAX_PIXELS = 100_000_000;

interface Bitmap {
  width: number;
  height: number;
  /** Red, green and blue, from the top row down. */
  pixels: Buffer;
}

export function decodeBmp(file: Buffer): Bitmap {
  const header = file.readUInt32LE(FILE_HEADER);
  const isOs2 = header === 12;
  const width = isOs2 ? file.readUInt16LE(18) : file.readInt32LE(18);
  const signedHeight = isOs2 ? file.readUInt16LE(20) : file.readInt32LE(22);
  const height = Math.abs(signedHeight);
  const depth = file.readUInt16LE(isOs2 ? 24 : 28);
  const compression = isOs2 ? PLAIN : file.readUInt32LE(30);
  const data = file.subarray(file.readUInt32LE(10));
  const stride = Math.ceil((width * depth) / 32) * 4;
  const hasRuns = compression === RLE8 || compression === RLE4;
  if (width < 1 || height < 1 || width * height > MAX_PIXELS) throw new Error(`a BMP of ${width} by ${height} pixels`);
  if (compression > BIT_FIELDS || ![1, 2, 4, 8, 16, 24, 32].includes(depth)) throw new Error("an unusual kind of BMP");
  if (!hasRuns && data.length < stride * (height - 1) + (width * depth) / 8) throw new Error("the BMP is cut short");

  const defaultMasks = depth === 16 ? [0x7c00, 0x3e0, 0x1f] : [0xff0000, 0xff00, 0xff];
  const masks = compression === BIT_FIELDS ? [54, 58, 62].map((at) => file.readUInt32LE(at)) : defaultMasks;
  const pixels = Buffer.alloc(width * height * 3);
  const paint = (x: number, row: number, value: number): void => {
    if (x >= width || row >= height) return;
    const colour = depth > 8 ? value : file.readUIntLE(FILE_HEADER + header + value * (isOs2 ? 3 : 4), 3);
    let at = ((signedHeight < 0 ? row : height - 1 - row) * width + x) * 3;
    for (const mask of masks) pixels[at++] = Math.round((((colour & mask) >>> 0) / mask) * 255);
  };

  if (hasRuns) paintRuns(data, depth, paint);
  else {
    for (let row = 0; row < height; row++) {
      for (let x = 0; x < width; x++) paint(x, row, valueAt(data, row * stride, x, depth));
    }
  }
  return { width, height, pixels };
}

function valueAt(data: Buffer, start: number, index: number, depth: number): number {
  const bit = index * depth;
  if (depth >= 8) return data.readUIntLE(start + bit / 8, depth / 8);
  return (data.readUInt8(start + (bit >> 3)) >> (8 - depth - (bit & 7))) & ((1 << depth) - 1);
}

/** Each pair of bytes is a count and a value. A count of zero makes the value a command. */
function paintRuns(data: Buffer, depth: number, paint: (x: number, row: number, value: number) => void): void {
  const [END_OF_ROW, END_OF_IMAGE, MOVE] = [0, 1, 2];
  for (let at = 0, x = 0, row = 0; ; at += 2) {
    const count = data.readUInt8(at);
    const value = data.readUInt8(at + 1);
    if (count > 0) {
      for (let index = 0; index < count; index++) paint(x++, row, valueAt(data, at + 1, index % (8 / depth), depth));
    } else if (value === END_OF_IMAGE) return;
    else if (value === END_OF_ROW) [x, row] = [0, row + 1];
    else if (value === MOVE) {
      at += 2;
      [x, row] = [x + data.readUInt8(at), row + data.readUInt8(at + 1)];
    } else {
      for (let index = 0; index < value; index++) paint(x++, row, valueAt(data, at + 2, index, depth));
      at += Math.ceil((value * depth) / 16) * 2;
    }
  }
}
