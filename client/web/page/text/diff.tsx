import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { formatCount } from "../../../../core/text.ts";
import { LongList } from "../parts.tsx";
import { type DiffLine, readDiff } from "./read-diff.ts";

const LINES_AT_ONCE = 200;
const LINE_HEIGHT = 18;
const SIGNS: Partial<Record<DiffLine["kind"], string>> = { added: "+", removed: "-", same: " " };

/** A unified diff of any length, whole. A file's name is left out where `under`, the text above it, already gives it. */
export function Diff({ text, under = "", isBare }: { text: string; under?: string; isBare?: boolean }): VNode {
  return useMemo(() => {
    const lines = readDiff(text, isBare).flatMap((line): DiffLine[] => {
      if (line.kind !== "file") return [line];
      if (under.endsWith(` ${line.text}`)) return [];
      return [`${under} (new)`.endsWith(` ${line.text}`) ? { kind: "text", text: "A new file" } : line];
    });
    const plain = (part: DiffLine[]): string => part.map((line) => (SIGNS[line.kind] ?? "") + line.text).join("\n");
    return (
      <div class="diff">
        <LongList items={lines} batch={LINES_AT_ONCE} height={LINE_HEIGHT} standIn={plain}>
          {(line) => (
            <div class={line.kind} data-before={line.before} data-after={line.after}>
              <span class="sign">{SIGNS[line.kind]}</span>
              <span>{contentOf(line)}</span>
            </div>
          )}
        </LongList>
      </div>
    );
  }, [text, under]);
}

function contentOf({ text, changed }: DiffLine): ComponentChildren {
  if (!changed) return text;
  const [from, to] = changed;
  return [text.slice(0, from), <mark>{text.slice(from, to)}</mark>, text.slice(to)];
}

export function DiffSize({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="diff-size">
      {added > 0 && <ins>+{formatCount(added)}</ins>} {removed > 0 && <del>−{formatCount(removed)}</del>}
    </span>
  );
}
