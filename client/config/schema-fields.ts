import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { squash } from "../../core/settings/spelling.ts";

/** The schema under any default, optional or transform. */
export function bare(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault || schema instanceof z.ZodOptional) {
    return bare(schema.unwrap());
  }
  return schema instanceof z.ZodPipe ? bare(schema.in) : schema;
}

export function fieldsOf(schema: z.core.$ZodType): Record<string, z.core.$ZodType> | undefined {
  const inner = bare(schema);
  return inner instanceof z.ZodObject ? inner.shape : undefined;
}

/** The candidate that `name` is most likely a slip for, if any is at most `slips` edits away. */
export function nearest(name: string, candidates: readonly string[], slips: number): string | undefined {
  const edits = (candidate: string): number => distance(squash(name.slice(0, 100)), squash(candidate));
  return candidates.filter((candidate) => edits(candidate) <= slips).sort((a, b) => edits(a) - edits(b))[0];
}

/** Every setting and group, as the keys that lead to it. */
export function settingPaths(schema: z.core.$ZodType): { keys: string[]; schema: z.core.$ZodType }[] {
  return Object.entries(fieldsOf(schema) ?? {}).flatMap(([key, field]) => [
    { keys: [key], schema: field },
    ...settingPaths(field).map((inner) => ({ keys: [key, ...inner.keys], schema: inner.schema })),
  ]);
}
