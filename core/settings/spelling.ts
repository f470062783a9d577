/** What `maxSteps`, `max-steps` and `MAX_STEPS` have in common. */
export function squash(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}
