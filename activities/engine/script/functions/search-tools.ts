import { LRUCache } from "lru-cache";
import type MiniSearch from "minisearch";
import { isJsonObject } from "../../../../core/json.ts";
import { type FunctionDeclaration, toolName } from "../../../../core/tools.ts";
import type { Surface } from "../../../../sandbox/engine.ts";
import type { Reader } from "./handler.ts";

const indexes = new LRUCache<string, MiniSearch>({ max: 8 });

/** `listPullRequests`, `list_pull_requests` and "list pull request" all give the same words. */
function wordsOf(text: string): string[] {
  const spaced = text.replace(/(\p{Ll}|\d)(\p{Lu})/gu, "$1 $2").replace(/(\p{Lu})(\p{Lu}\p{Ll}{2})/gu, "$1 $2");
  const words = spaced.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.map((word) => word.replace(/(?<=..)ies$/, "y").replace(/(?<=..[^s])s$/, ""));
}

async function indexOf({ id, functions }: Surface): Promise<MiniSearch> {
  const known = indexes.get(id);
  if (known) return known;
  const { default: Index } = await import("minisearch");
  const index = new Index({ fields: ["name", "namespace", "description", "parameters"], tokenize: wordsOf });
  functions.forEach(({ path, description, input, intrinsic }, position) => {
    const parameters =
      isJsonObject(input) && isJsonObject(input.properties) ? Object.keys(input.properties).join(" ") : "";
    if (!intrinsic)
      index.add({ id: position, name: path.at(-1), namespace: path.slice(0, -1).join(" "), description, parameters });
  });
  indexes.set(id, index);
  return index;
}

export async function searchFunctions(surface: Surface, query: string, limit = 8): Promise<FunctionDeclaration[]> {
  const options = {
    boost: { name: 4, namespace: 2, parameters: 0.5 },
    prefix: (word: string) => word.length > 3,
    fuzzy: (word: string) => (word.length > 5 ? 1 : false),
  };
  const ranked = (await indexOf(surface))
    .search(query, options)
    .slice(0, limit)
    .flatMap((hit) => surface.functions[hit.id as number] ?? []);
  const exact = surface.functions.filter(
    (declared) => !declared.intrinsic && [toolName(declared), declared.path.at(-1)].includes(query.trim()),
  );
  return [...new Set([...exact, ...ranked])].slice(0, limit);
}

export const searchTools: Reader<"search_tools"> = async ({ query, limit }, { toolbox: { surface, dialect } }) => {
  const found = await searchFunctions(surface, query, limit);
  return found.map((declared) => ({
    name: dialect.callName(declared, surface.functions),
    signature: dialect.stubs([declared], surface.functions),
  }));
};
