import type { VNode } from "preact";
import { setToken } from "../api.ts";
import { Empty, Problem } from "../parts.tsx";

export function SignIn({ refused }: { refused: boolean }): VNode {
  return (
    <main>
      <Empty title="This server needs its token">
        <p>
          Paste the one that <code>perdure serve</code> printed, or the value of <code>PERDURE_TOKEN</code>.
        </p>
        <form
          class="controls"
          onSubmit={(event) => {
            event.preventDefault();
            setToken(String(new FormData(event.currentTarget).get("token")).trim());
          }}
        >
          <input name="token" type="password" aria-label="Token" autocomplete="off" size={36} required autofocus />
          <button class="primary">Continue</button>
        </form>
        <Problem text={refused ? "The server refused that token. Copy it again." : undefined} />
      </Empty>
    </main>
  );
}
