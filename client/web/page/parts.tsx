import type { ComponentChildren, VNode } from "preact";
import { printable } from "../../../core/text.ts";

export function State({ state }: { state: string }): VNode {
  return <span class={`state ${state}`}>{state}</span>;
}

export function Problem({ text }: { text: string | null | undefined }): VNode | null {
  return text ? (
    <p class="problem" role="alert">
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
    <table>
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

export function sessionLink(sessionId: string): string {
  return `#/run/${sessionId}`;
}

export function formatCount(count: number): string {
  return count.toLocaleString("en-US");
}

export function formatTime(time: string | number): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}
