// A session's document: from its file or URL, or else the copy that the session made when it last could.
import { resolve } from "node:path";
import { messageOf } from "../../../core/errors.ts";
import type { Store } from "../../../core/host/store/index.ts";
import { hashOf } from "../../../core/host/store/records.ts";
import type { SessionContext } from "../../engine/tool.ts";
import { parseUrl } from "../web/request.ts";
import { type Connection, credentialsOf } from "./connection.ts";
import type { Credentials } from "./credentials.ts";
import type { ApiDocument, Copy } from "./document.ts";
import type { Library } from "./library.ts";
import { copiedSource, DocumentRefused, fileSource, webSource } from "./sources.ts";

export type Shelves = Pick<Store, "copies" | "records">;

interface Search extends Pick<Connection, "name" | "settings" | "tokens"> {
  /** Set for a document from the web. */
  spec: URL | undefined;
  session: SessionContext;
  library: Library;
  store: Shelves;
}

/** `fault` says why a copy stands in. Without one, a job could not go on where the file is missing or the server down. */
export async function findDocument(search: Search): Promise<{ document: ApiDocument; fault?: string }> {
  const { spec, session, library, store } = search;
  const path = resolve(session.workspace, search.settings.spec);
  const name = `openapi ${search.name} ${spec ? spec.origin + spec.pathname : path}`;
  let document: ApiDocument;
  try {
    document = await (spec ? fetchDocument(spec, search) : library.get(path, () => fileSource(path)));
  } catch (error) {
    const hash = await store.copies.find(session.rootId, name);
    if (!hash) throw error;
    const copied = await library.get(hash, async () => copiedSource(await store.records.get<Copy>(hash)));
    return { document: copied, fault: messageOf(error) };
  }
  await store.copies.keep(session.rootId, name, document.copy);
  return { document };
}

/** First without credentials, so that all users share one copy of a public document. */
async function fetchDocument(spec: URL, { name, settings, tokens, session, library }: Search): Promise<ApiDocument> {
  const fetchWith = (credentials?: Credentials): Promise<ApiDocument> =>
    library.get(hashOf(JSON.stringify([spec.href, credentials])), () =>
      webSource(spec, { session, tool: `api.${name}`, credentials }),
    );
  try {
    return await fetchWith();
  } catch (error) {
    if (!(error instanceof DocumentRefused)) throw error;
    const { base_url, oauth } = settings;
    if (!base_url || parseUrl(base_url).origin !== spec.origin)
      throw new Error(
        `${error.message} Check "spec". If it needs the API's credentials, set "base_url" at the same origin.`,
      );
    const grant = oauth?.token_url ? { ...oauth, token_url: oauth.token_url } : undefined;
    return fetchWith(await credentialsOf({ settings, tokens, grant }, session));
  }
}
