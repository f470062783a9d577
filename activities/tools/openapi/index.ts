import { messageOf } from "../../../core/errors.ts";
import { mapApiTexts } from "../../../core/host/environment/api-secrets.ts";
import { expandVariables } from "../../../core/host/environment/variables.ts";
import { hideInLogs } from "../../../core/host/logger.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import { redactKnown } from "../../../core/redact.ts";
import { type ApiSettings, isWebAddress } from "../../../core/settings/openapi.ts";
import { matchesWildcard, oneLine, plural } from "../../../core/text.ts";
import type { Offer, SessionContext, ToolSource } from "../../engine/tool.ts";
import { parseUrl } from "../web/request.ts";
import { baseOf, type Connection, placeApi } from "./connection.ts";
import { secretsOf } from "./credentials.ts";
import type { ApiDocument } from "./document.ts";
import { findDocument, type Shelves } from "./find-document.ts";
import { Library } from "./library.ts";
import { type Catalogue, readOperations } from "./operations.ts";
import { Tokens } from "./tokens.ts";
import { OperationTool } from "./tool.ts";

const MAX_WARNINGS = 10;

/** The operations of the OpenAPI documents in a session's settings. */
export function createOpenApiSource(store: Shelves): ToolSource {
  const [library, tokens] = [new Library(), new Tokens()];

  async function offerApi(name: string, written: ApiSettings, session: SessionContext): Promise<Offer> {
    let secrets: string[] = [];
    try {
      const settings = mapApiTexts(written, (text) => expandVariables(text, session.env).trim());
      secrets = secretsOf(written, settings, session);
      hideInLogs(secrets);
      const api = { name, settings, tokens };
      const spec = isWebAddress(settings.spec) ? parseUrl(settings.spec) : undefined;
      const { document, fault } = await findDocument({ ...api, spec, session, library, store });
      const connection = { ...api, secrets, revision: JSON.stringify(written), ...placeApi(settings, document, spec) };
      const offer = offerOperations(document, connection);
      if (fault === undefined) return offer;
      const reason = `${redactKnown(fault, secrets)} Meanwhile this session uses its copy.`;
      return { ...offer, missing: [{ name: `The document of api.${name}`, reason, broken: true }, ...offer.missing] };
    } catch (error) {
      if (error instanceof StoreError) throw error;
      const reason = redactKnown(messageOf(error), secrets);
      session.log.warn({ api: name, reason }, "An API is unavailable");
      return { tools: [], missing: [{ name: `api.${name}`, reason, broken: true }] };
    }
  }

  return {
    async offer(session): Promise<Offer> {
      const apis = Object.entries(session.settings.openapi);
      const offers = await Promise.all(apis.map(([name, settings]) => offerApi(name, settings, session)));
      return { tools: offers.flatMap(({ tools }) => tools), missing: offers.flatMap(({ missing = [] }) => missing) };
    },
  };
}

const catalogues = new WeakMap<ApiDocument, Map<string, Catalogue>>();

/** Sessions share it, unless their settings supply other parameters. */
function catalogueOf(document: ApiDocument, { headers, query }: ApiSettings): Catalogue {
  const supplied = [
    ...Object.keys(headers).map((name) => `header ${name.toLowerCase()}`),
    ...Object.keys(query).map((name) => `query ${name}`),
  ];
  const known = catalogues.get(document) ?? new Map<string, Catalogue>();
  const key = JSON.stringify(supplied);
  const catalogue =
    known.get(key) ??
    readOperations(document, (each) =>
      supplied.includes(`${each.in} ${each.in === "header" ? each.name.toLowerCase() : each.name}`),
    );
  catalogues.set(document, known.set(key, catalogue));
  return catalogue;
}

function offerOperations(document: ApiDocument, connection: Connection): Required<Pick<Offer, "tools" | "missing">> {
  const { name: api, settings } = connection;
  const isWanted = ({ name }: { name: string }): boolean =>
    settings.tools?.some((pattern) => matchesWildcard(pattern, name)) ?? true;
  const catalogue = catalogueOf(document, settings);
  const [operations, broken] = [catalogue.operations.filter(isWanted), catalogue.broken.filter(isWanted)];
  if (operations.length + broken.length === 0)
    throw new Error(settings.tools ? 'No operation fits the patterns in "tools".' : "The document has no operations.");

  const missing = broken.slice(0, MAX_WARNINGS).map(({ name, reason }) => ({ name: `api.${api}.${name}`, reason }));
  const others = broken.slice(MAX_WARNINGS).map(({ name }) => name);
  if (others.length > 0) {
    const reason = `The document is also broken in ${plural(others.length, "more operation")}: ${oneLine(others.join(", "), 400)}`;
    missing.push({ name: `Part of api.${api}`, reason });
  }
  return {
    tools: operations.map(
      (operation) => new OperationTool(operation, connection, baseOf(operation, connection, document)),
    ),
    missing: missing.map((part) => ({ ...part, broken: true })),
  };
}
