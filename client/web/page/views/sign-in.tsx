import type { VNode } from "preact";
import { setToken, tokenIn } from "../access.ts";
import { Empty, Problem } from "../parts.tsx";

export function SignIn({ refused }: { refused: boolean }): VNode {
  return (
    <main>
      <Empty title="Sign in">
        <p>
          Paste your token, or the whole link that <code>perdure serve</code> printed.
        </p>
        <form
          class="controls"
          onSubmit={(event) => {
            event.preventDefault();
            setToken(tokenIn(String(new FormData(event.currentTarget).get("token"))));
          }}
        >
          <input name="token" type="password" aria-label="Token" autocomplete="off" size={36} required autofocus />
          <button class="primary">Continue</button>
        </form>
        <Problem
          text={
            refused ? "The server refused that token. It may have expired, or be incomplete. Copy it again." : undefined
          }
        />
      </Empty>
    </main>
  );
}
