import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatDuration } from "../../../core/format.ts";
import { printable } from "../../../core/text.ts";
import { downloadFile } from "./api.ts";
import { useAction } from "./hooks.ts";

export function State({ state }: { state: string }): VNode {
  return <span class={`state ${state}`}>{state}</span>;
}

export function Badge({ text, tone = text }: { text: string; tone?: string }): VNode {
  return <span class={`badge ${tone}`}>{text}</span>;
}

export function Problem({ text, tone = "" }: { text: string | null | undefined; tone?: string }): VNode | null {
  return text ? (
    <p class={`problem ${tone}`} role="alert">
      {printable(text)}
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Table({ columns, children }: { columns: string[]; children: ComponentChildren }): VNode {
  return (
    <table class="list">
      <thead>
        <tr>
          {columns.map((column) => (
            <th scope="col">{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          !!value && (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Search({
  label,
  value,
  onInput,
}: {
  label: string;
  value: string;
  onInput(text: string): void;
}): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}

interface FoldProps {
  class?: string;
  summary: ComponentChildren;
  /** Holds until a person opens or closes it. */
  open?: boolean;
  /** Called only while it is open, so that what is folded away costs nothing. */
  children(): ComponentChildren;
}

export function Fold({ class: name = "", summary, open = false, children }: FoldProps): VNode {
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <details class={`fold ${name}`} open={isOpen}>
      <summary
        onClick={(event) => {
          event.preventDefault();
          choose(!isOpen);
        }}
      >
        {summary}
      </summary>
      {isOpen && <div class="inside">{children()}</div>}
    </details>
  );
}

interface LongListProps<Item> {
  items: readonly Item[];
  /** How many are drawn together. */
  batch: number;
  /** About how tall one is, in pixels. */
  height: number;
  children(item: Item): ComponentChildren;
  /** Cheap content for a batch that is not drawn yet. */
  standIn?(items: Item[]): ComponentChildren;
}

/** Every item is reached by scrolling, yet a batch is drawn only once it comes near the window. */
export function LongList<Item>({ items, batch, height, children, standIn }: LongListProps<Item>): VNode {
  const batches = Array.from({ length: Math.ceil(items.length / batch) }, (_, index) =>
    items.slice(index * batch, (index + 1) * batch),
  );
  return (
    <>
      {batches.map((part, index) =>
        index === 0 ? (
          <div>{part.map((item) => children(item))}</div>
        ) : (
          <Later height={part.length * height} standIn={standIn?.(part)}>
            {() => part.map((item) => children(item))}
          </Later>
        ),
      )}
    </>
  );
}

function Later(props: { height: number; standIn: ComponentChildren; children(): ComponentChildren }): VNode {
  const element = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && setNear(true), {
      root: element.current!.closest(".scrolls"),
      rootMargin: "1000px",
    });
    observer.observe(element.current!);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={element} class={isNear ? "" : "later"} style={{ "--height": `${props.height}px` }}>
      {isNear ? props.children() : props.standIn}
    </div>
  );
}

/** Browsers give the clipboard only to pages on localhost or HTTPS. */
export function CopyButton({ text }: { text: string }): VNode | null {
  const [copied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return isSecureContext ? (
    <button type="button" class="quiet small copy" onClick={copy}>
      {copied ? "Copied" : "Copy"}
    </button>
  ) : null;
}

export function Download(props: { sessionId: string; path: string; children: ComponentChildren }): VNode {
  const { busy, error, run } = useAction();
  const download = (): void => run(() => downloadFile(props.sessionId, props.path));
  return (
    <>
      <button type="button" class="link" title={`Download ${props.path}`} aria-disabled={busy} onClick={download}>
        {props.children}
      </button>
      {error && <span class="failed toned" role="alert">{` (${printable(error)})`}</span>}
    </>
  );
}

/** For `onClickCapture`, where the first half of a double click puts another button under the pointer. */
export function dropSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest("button")) return;
  event.stopPropagation();
  event.preventDefault();
}

export function sessionLink(sessionId: string, ...view: string[]): string {
  return ["#/run", sessionId, ...view].join("/");
}

export function formatTime(time: string | number): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function formatAge(time: string | number): string {
  const ms = Date.now() - new Date(time).getTime();
  return ms < 60_000 ? "just now" : `${formatDuration(ms)} ago`;
}
