import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { messageOf } from "../../../core/errors.ts";
import { get } from "./api.ts";

/** Renders again whenever the window has one of these events. */
export function useWindowEvents(...names: string[]): void {
  const [, setCount] = useState(0);
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const name of names) addEventListener(name, () => setCount((count) => count + 1), listening);
    return () => listening.abort();
  }, []);
}

/** What the server has at `path`, read again every `refreshMs` if that is given. */
export function useResource<Reply>(path: string | undefined, refreshMs?: number): { data?: Reply; error?: string } {
  const [state, setState] = useState<{ path?: string; data?: Reply; error?: string }>({});
  useEffect(() => {
    if (path === undefined) return;
    const leaving = new AbortController();
    let timer: number | undefined;
    const read = async (): Promise<void> => {
      const answer = await get<Reply>(path, leaving.signal).then(
        (data) => ({ data }),
        (error: unknown) => ({ error: messageOf(error) }),
      );
      if (leaving.signal.aborted) return;
      setState({ path, ...answer });
      if (refreshMs) timer = window.setTimeout(read, refreshMs);
    };
    void read();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, refreshMs]);
  return state.path === path ? state : {};
}

interface Action {
  busy: boolean;
  error: string | undefined;
  /** Does nothing while an earlier task is under way, so a double click acts once. */
  run(task: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  const run = (task: () => Promise<unknown>): void => {
    if (busy) return;
    setBusy(true);
    setError(undefined);
    task()
      .catch((cause: unknown) => setError(messageOf(cause)))
      .finally(() => setBusy(false));
  };
  return { busy, error, run };
}

/** The time, ten times a second while `ticking`, and 0 otherwise. */
export function useClock(ticking: boolean): number {
  const [now, setNow] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => setNow(Date.now()), 100) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return ticking ? now : 0;
}
