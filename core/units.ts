type Dimension = "length" | "mass" | "temperature";

export interface Unit {
  symbol: string;
  /** In the plural. */
  name: string;
  dimension: Dimension;
  /** A value in metres, kilograms or kelvins is `(value + offset) * factor`. */
  factor: number;
  offset: number;
}

/** A symbol, its factor, then its name and other spellings. */
type Row = [symbol: string, factor: number, spellings: string, offset?: number];

const ROWS: Record<Dimension, Row[]> = {
  length: [
    ["nm", 1e-9, "nanometers"],
    ["µm", 1e-6, "micrometers, microns, um"],
    ["mm", 1e-3, "millimeters"],
    ["cm", 0.01, "centimeters"],
    ["dm", 0.1, "decimeters"],
    ["m", 1, "meters"],
    ["km", 1000, "kilometers"],
    ["in", 0.0254, 'inches, inch, "'],
    ["ft", 0.3048, "feet, foot, '"],
    ["yd", 0.9144, "yards"],
    ["ftm", 1.8288, "fathoms"],
    ["fur", 201.168, "furlongs"],
    ["mi", 1609.344, "miles, statute miles"],
    ["nmi", 1852, "nautical miles"],
    ["au", 149_597_870_700, "astronomical units"],
    ["ly", 9_460_730_472_580_800, "light years, lightyears"],
  ],
  mass: [
    ["µg", 1e-9, "micrograms, mcg, ug"],
    ["mg", 1e-6, "milligrams"],
    ["g", 1e-3, "grams, gm"],
    ["kg", 1, "kilograms, kilos"],
    // A bare "ton" is left out: it has three sizes.
    ["t", 1000, "tonnes, metric tons, metric tonnes"],
    ["ct", 2e-4, "carats"],
    ["oz", 0.028349523125, "ounces"],
    ["ozt", 0.0311034768, "troy ounces"],
    ["lb", 0.45359237, "pounds"],
    ["st", 6.35029318, "stones"],
    ["short ton", 907.18474, "short tons, us tons"],
    ["long ton", 1016.0469088, "long tons, imperial tons"],
  ],
  temperature: [
    ["C", 1, "°C, celsius, centigrade, celcius", 273.15],
    ["F", 5 / 9, "°F, fahrenheit, farenheit", 459.67],
    ["K", 1, "K, kelvins"],
  ],
};

function fold(spelling: string): string {
  return spelling
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim()
    .replace(/metre/, "meter")
    .replace(/gramme/, "gram")
    .replace(/(?<=..)s?\.?$/, "");
}

export const UNITS: Unit[] = [];
const BY_SPELLING = new Map<string, Unit>();
for (const [dimension, rows] of Object.entries(ROWS) as [Dimension, Row[]][]) {
  for (const [symbol, factor, spellings, offset = 0] of rows) {
    const names = spellings.split(", ");
    const unit = { symbol, name: names[0]!, dimension, factor, offset };
    UNITS.push(unit);
    const scales = dimension === "temperature" ? ["°", "° ", "deg ", "deg", "degree ", "degrees "] : [];
    for (const spelling of [symbol, ...names])
      for (const prefix of ["", ...scales]) BY_SPELLING.set(fold(prefix + spelling), unit);
  }
}

/** By symbol or name, in any letter case, singular or plural, British or American. */
export function findUnit(spelling: string): Unit | undefined {
  return BY_SPELLING.get(fold(spelling));
}
