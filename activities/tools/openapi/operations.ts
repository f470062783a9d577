// A document's operations as functions: what each takes, and where in a request each argument goes.
import { messageOf } from "../../../core/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { isSafe } from "../web/request.ts";
import { type BodyFormat, bodyFormatOf } from "./body.ts";
import { type ApiDocument, BrokenPart, resolve } from "./document.ts";
import { type Endpoint, firstServer, type Parameter, readEndpoint } from "./endpoints.ts";
import { nameRoutes, type Route } from "./names.ts";
import { type ResultFormat, resultOf } from "./result.ts";
import { descriptionOf, Schemas } from "./schemas.ts";

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];
const PLACES = ["path", "query", "header", "cookie"];
const MAX_DESCRIPTION_LENGTH = 400;
const IDEMPOTENCY_KEY = /(^|-)idempoten(cy|ce|t)[-_]?(key|token|id)$/i;
/** Perdure or HTTP itself sets these. */
const OWN_HEADER = /^(accept|authorization|content-(type|length)|host|connection|transfer-encoding|upgrade|expect)$/i;

export interface Argument extends Parameter {
  /** What a script calls it: the parameter's name, unless another has that too. */
  key: string;
}

export interface Operation extends Route {
  name: string;
  description: string;
  input: JsonObject;
  output?: JsonObject;
  parameters: Argument[];
  body?: BodyFormat;
  result: ResultFormat;
  /** The header that makes it safe to repeat. */
  idempotency?: { header: string; schema: JsonObject };
  /** Set if it names a server of its own. */
  server?: string;
}

export interface Catalogue {
  operations: Operation[];
  broken: { name: string; reason: string }[];
}

/** Whether the configuration gives a parameter's value, so that scripts do not. */
type IsSupplied = (parameter: Pick<Parameter, "in" | "name">) => boolean;

interface Reading {
  document: ApiDocument;
  isSupplied: IsSupplied;
  requests: Schemas;
  responses: Schemas;
}

export function readOperations(document: ApiDocument, isSupplied: IsSupplied): Catalogue {
  const catalogue: Catalogue = { operations: [], broken: [] };
  const orBroken = (name: string, place: string, read: () => void): void => {
    try {
      read();
    } catch (error) {
      catalogue.broken.push({ name, reason: `In ${oneLine(place)}, ${messageOf(error)}. Correct the document.` });
    }
  };

  const routes: (Route & { item: JsonObject })[] = [];
  const paths = resolve(document, document.root.paths);
  for (const [path, given] of Object.entries(isJsonObject(paths) ? paths : {})) {
    if (path.startsWith("x-")) continue;
    orBroken(path, "its path item", (): void => {
      const item = resolve(document, given) ?? {};
      if (!isJsonObject(item)) throw new BrokenPart("an object was expected");
      for (const method of METHODS.filter((each) => each in item))
        routes.push({ method: method.toUpperCase(), path, id: idOf(document, item[method]), item });
    });
  }

  const [requests, responses] = [new Schemas(document, "request"), new Schemas(document, "response")];
  for (const { item, ...route } of nameRoutes(routes)) {
    orBroken(route.name, `${route.method} ${route.path}`, (): void => {
      const endpoint = readEndpoint(document, item, route.method.toLowerCase());
      catalogue.operations.push(operationOf(route, endpoint, { document, isSupplied, requests, responses }));
    });
  }
  return catalogue;
}

function idOf(document: ApiDocument, given: Json | undefined): string | undefined {
  try {
    const operation = resolve(document, given);
    const id = isJsonObject(operation) ? operation.operationId : undefined;
    return (typeof id === "string" || typeof id === "number" ? String(id).trim() : "") || undefined;
  } catch {
    // The fault is reported when the operation is read.
    return undefined;
  }
}

function operationOf(route: Route & { name: string }, endpoint: Endpoint, reading: Reading): Operation {
  const { method, path } = route;
  const { document, isSupplied, requests, responses } = reading;
  if (method === "TRACE") throw new BrokenPart("the method would send the credentials back");
  if (isSafe(method) && endpoint.requestBody?.required) throw new BrokenPart(`a ${method} request cannot have a body`);
  const body = isSafe(method) ? undefined : bodyFormatOf(document, endpoint.requestBody?.content ?? {});
  const key = isSafe(method)
    ? undefined
    : endpoint.parameters.find((each) => each.in === "header" && IDEMPOTENCY_KEY.test(each.name));
  const keySchema = resolve(document, key?.schema);
  const isGiven = (each: Parameter): boolean =>
    each === key || isSupplied(each) || (each.in === "header" && OWN_HEADER.test(each.name));
  const parameters = withKeys(
    parametersOf(path, endpoint.parameters).filter((each) => !isGiven(each)),
    !!body,
  );

  const input = requests.standalone((convert): JsonObject => {
    const described = (schema: Json | undefined, holder: object): Json => ({
      ...(convert(schema) as JsonObject),
      ...descriptionOf(holder),
    });
    const properties = parameters.map((each): [string, Json] => [
      each.key,
      described(each.schema ?? Object.values(each.content ?? {})[0]?.schema, each),
    ]);
    const required = parameters.filter((each) => each.required || each.in === "path").map((each) => each.key);
    if (body) properties.push(["body", described(body.schema, endpoint.requestBody ?? {})]);
    if (body && endpoint.requestBody?.required) required.push("body");
    return { type: "object", properties: Object.fromEntries(properties), required, additionalProperties: false };
  });
  const { summary, description } = endpoint;
  const sentences =
    summary && description && summary !== description
      ? [summary.replace(/[.\s]*$/, "."), description]
      : [summary || description];
  const prose = [endpoint.deprecated && "Deprecated.", `${method} ${path}:`, ...sentences];
  return {
    ...route,
    description: oneLine(prose.filter(Boolean).join(" "), MAX_DESCRIPTION_LENGTH).replace(/:$/, ""),
    input,
    parameters,
    body,
    ...resultOf(method, endpoint.responses, document, responses),
    idempotency: key && { header: key.name, schema: isJsonObject(keySchema) ? keySchema : {} },
    server: firstServer(endpoint.servers),
  };
}

/** The path decides which path parameters there are, whatever is declared. */
function parametersOf(path: string, declared: Parameter[]): Parameter[] {
  const names = new Set(Array.from(path.matchAll(/\{([^{}]+)\}/g), ([, name]) => name!));
  const inPath = [...names].map(
    (name): Parameter =>
      declared.find((each) => each.in === "path" && each.name === name) ?? {
        name,
        in: "path",
        schema: { type: ["string", "number"] },
      },
  );
  return [...inPath, ...PLACES.slice(1).flatMap((place) => declared.filter((each) => each.in === place))];
}

/** Of two parameters with one name, the later gets its place added: `id_query`. */
function withKeys(parameters: Parameter[], hasBody: boolean): Argument[] {
  const names = new Set(parameters.map(({ name }) => name));
  const taken = new Set(hasBody ? ["body"] : []);
  return parameters.map((parameter) => {
    let key = parameter.name;
    while (taken.has(key) || (key !== parameter.name && names.has(key))) key += `_${parameter.in}`;
    taken.add(key);
    return { ...parameter, key };
  });
}
