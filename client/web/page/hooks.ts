import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../core/errors.ts";
import { get, Refusal, Unreachable } from "./api.ts";

const RETRY_MS = 1000;

export function useRedraw(): () => void {
  const [, setCount] = useState(0);
  return () => setCount((count) => count + 1);
}

/** Calls the latest `listener` whenever the window has this event. */
export function useWindowEvent<Sent extends Event>(name: string, listener: (event: Sent) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const listening = new AbortController();
    addEventListener(name, (event) => latest.current(event as Sent), listening);
    return () => listening.abort();
  }, []);
}

const kept = new Map<string, unknown>();

/** State that outlasts its view, so that going elsewhere and back loses nothing. A change applies to the latest value. */
export function useKept<State extends object>(
  key: string,
  initial: State,
): [State, (change: Partial<State> | ((now: State) => Partial<State>)) => void] {
  const redraw = useRedraw();
  if (!kept.has(key)) kept.set(key, initial);
  const now = (): State => kept.get(key) as State;
  return [
    now(),
    (change) => {
      kept.set(key, { ...now(), ...(typeof change === "function" ? change(now()) : change) });
      redraw();
    },
  ];
}

export interface Resource<Reply> {
  data?: Reply;
  error?: string;
  /** The last answer, even if it was for another path. It saves a list from blinking while it is searched. */
  latest?: Reply;
  reload(): void;
}

/** What the server has at `path`, read again every `refreshMs` if that is given, and after a fault that may pass. */
export function useResource<Reply>(path: string | undefined, refreshMs?: number): Resource<Reply> {
  const [state, setState] = useState<{ dataOf?: string; data?: Reply; errorOf?: string; error?: string }>({});
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    if (path === undefined) return;
    const leaving = new AbortController();
    let timer: number | undefined;
    const read = async (): Promise<void> => {
      let pauseMs = refreshMs;
      try {
        const data = await get<Reply>(path, leaving.signal);
        if (!leaving.signal.aborted) setState({ dataOf: path, data });
      } catch (cause) {
        const error = cause instanceof Unreachable ? undefined : messageOf(cause);
        if (!leaving.signal.aborted) setState((now) => ({ ...now, errorOf: path, error }));
        if (!(cause instanceof Refusal)) pauseMs = RETRY_MS;
      }
      if (pauseMs && !leaving.signal.aborted) timer = window.setTimeout(read, pauseMs);
    };
    void read();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, refreshMs, reloads]);
  return {
    data: path !== undefined && state.dataOf === path ? state.data : undefined,
    error: state.errorOf === path ? state.error : undefined,
    latest: state.data,
    reload: () => setReloads((count) => count + 1),
  };
}

export interface Action {
  busy: boolean;
  error: string | undefined;
  /** Does nothing while an earlier task is under way, so a double click acts once. */
  run(task: () => Promise<unknown>): void;
  clear(): void;
}

export function useAction(): Action {
  // Not state, since a second click can come before the next render.
  const busy = useRef(false);
  const redraw = useRedraw();
  const [fault, setFault] = useState<unknown>();
  useWindowEvent("reachability", () => setFault((now: unknown) => (now instanceof Unreachable ? undefined : now)));
  const run = (task: () => Promise<unknown>): void => {
    if (busy.current) return;
    busy.current = true;
    setFault(undefined);
    redraw();
    task()
      .catch(setFault)
      .finally(() => {
        busy.current = false;
        redraw();
      });
  };
  const error = fault === undefined ? undefined : messageOf(fault);
  return { busy: busy.current, error, run, clear: () => setFault(undefined) };
}

/** `value`, once it has stayed the same for `ms`. */
export function useSettled<Value>(value: Value, ms: number, initial: Value = value): Value {
  const [settled, setSettled] = useState(initial);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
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

/**
 * When the element with the focus leaves the document, as a request does once it is answered, the focus goes to the
 * first of `selectors` that is on show, and on to an earlier one that appears before the person has moved it. Otherwise
 * someone at the keyboard would start again from the top.
 */
export function useFocusRescue(area: RefObject<HTMLElement | null>, ...selectors: string[]): void {
  useEffect(() => {
    const element = area.current!;
    let focused: Element | undefined;
    let heir: HTMLElement | undefined;
    element.addEventListener("focusin", ({ target }) => {
      focused = target as Element;
      if (focused !== heir) heir = undefined;
    });
    const observer = new MutationObserver(() => {
      const { activeElement, body } = document;
      if (activeElement !== heir && (activeElement !== body || focused?.isConnected !== false)) return;
      const heirs = selectors.map((selector) => element.querySelector<HTMLElement>(selector));
      heir = heirs.find((each) => each?.checkVisibility()) ?? undefined;
      heir?.focus({ preventScroll: true });
    });
    observer.observe(element, { childList: true, subtree: true });
    return () => observer.disconnect();
  }, []);
}
