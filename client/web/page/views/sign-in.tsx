import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { setToken, tokenIn } from "../access.ts";
import { Empty, Problem } from "../parts.tsx";

const REFUSED =
  "The server refused that token. It may have expired, or be incomplete.\n" +
  "If the link ends in $PERDURE_TOKEN, paste that variable's value.";

export function SignIn({ refused }: { refused: boolean }): VNode {
  // A browser obeys `autofocus` only once, and this form comes back after a refusal.
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current!.focus(), []);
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
          <input name="token" type="password" aria-label="Token" autocomplete="off" size={22} required ref={field} />
          <button class="primary">Continue</button>
        </form>
        <Problem text={refused ? REFUSED : undefined} />
      </Empty>
    </main>
  );
}
