/** What to type in place of a character that word processors and web pages put into code, if `character` is one. */
export function pastedCharacterHint(character: string | undefined = ""): string | undefined {
  if (/[‘’“”„]/.test(character)) return "That is a curly quote. Type a straight one.";
  if (/[–—−]/.test(character)) return "That is a dash. Type a hyphen.";
  return /[\u00a0\u2007\u202f]/.test(character) ? "That is a no-break space. Type an ordinary one." : undefined;
}
