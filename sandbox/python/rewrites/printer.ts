import type { Node, Script } from "../syntax.ts";

/** What each rewrite is given, to print the parts of its node. */
export interface Printer {
  script: Script;
  /** The node, rewritten. */
  print(node: Node): string;
  /** The node as it stands, with each child rewritten, or replaced by what `change` gives. */
  copy(node: Node, change?: (child: Node) => string | undefined): string;
  /** `text` as an expression to stand in for `node`, over as many lines. */
  inPlaceOf(node: Node, text: string): string;
}
