/** What a journal keeps of a Python script. The library is inside, so an upgrade cannot change a parked script. */
export type CompiledPython = {
  code: string;
  /** How many lines come before the script's own, and how many it takes. */
  before: number;
  length: number;
  /** Which of those, from 1, the source does not have. */
  addedLines: number[];
};

/** The line of the source that a line of `code` stands for, if any. */
export function sourceLine({ before, length, addedLines }: CompiledPython, codeLine: number): number | undefined {
  const line = codeLine - before;
  return line < 1 || line > length ? undefined : line - addedLines.filter((added) => added <= line).length;
}

/** The names that the host binds before the code runs. */
export const INPUTS: string[] = ["__input", "__seed"];
