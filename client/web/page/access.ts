import { createContext } from "preact";

/** Who is signed in, as `GET /me` tells. The page hides what the server would refuse them. */
export interface Me {
  user: string | null;
  approver: boolean;
  operator: boolean;
}

export const MeContext = createContext<Me>({ user: null, approver: false, operator: false });

/** `refused` is set when the server turned the last token down. */
export function access(): { token: string | null; refused: boolean } {
  const token = sessionStorage.getItem("token");
  return { token: token || null, refused: token === "" };
}

/** Kept for this tab only, since another program may serve this port tomorrow. What fits no header counts as refused. */
export function setToken(token: string): void {
  sessionStorage.setItem("token", /^[!-~]+$/.test(token) ? token : "");
  dispatchEvent(new Event("access"));
}

/** Also drops all that the page holds in memory, which was this person's. */
export function signOut(): void {
  sessionStorage.removeItem("token");
  location.replace(location.pathname);
}

function tokenInLink(link: string): string | null {
  const [, fragment] = /#(\S*)/.exec(link) ?? [];
  return new URLSearchParams(fragment?.replaceAll("+", "%2B")).get("token");
}

/** People paste the token alone, or the link or the line that `serve` printed it in. */
export function tokenIn(pasted: string): string {
  return tokenInLink(pasted) ?? /\b(?:Token:|Bearer) +(\S+)/i.exec(pasted)?.[1] ?? pasted.trim();
}

/** A fragment never reaches a server or its logs. It is taken out of the address, so that a copied link holds none. */
export function takeTokenFromAddress(): void {
  const token = tokenInLink(location.hash);
  if (token === null) return;
  history.replaceState(null, "", location.pathname);
  setToken(token);
}
