import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { MeContext } from "../access.ts";
import { Empty } from "../parts.tsx";
import { Composer } from "./composer.tsx";

export function NewSession(): VNode {
  return (
    <div class="welcome">
      <Empty title="What would you like done?">
        <p>Describe a task, attach files, or write a script of your own.</p>
      </Empty>
      <Composer />
      {useContext(MeContext).operator && (
        <p class="column muted hint">
          Every sample works with no API key. Switch faults on to watch calls recover, or{" "}
          <a href="#/traces/worker-kill">see a script outlive its worker</a>.
        </p>
      )}
    </div>
  );
}
