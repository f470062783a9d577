import type MiniSearch from "minisearch";
import { CORPUS, type Fact } from "./corpus.ts";

const MAX_RESULTS = 3;

const STOP_WORDS = new Set(
  `a an the of in on at to for from and between is are was were be been do does did has have had it its s what which who
  when where how many much number there about me tell mount mt planet city total average`.split(/\s+/),
);

/** Words that ask for the same thing, each under the first of its row. */
const SYNONYMS = new Map(
  [
    "height tall high elevation altitude",
    "length long",
    "depth deep",
    "distance far away",
    "mass weight weigh heavy",
    "diameter wide width across",
    "speed fast velocity travel",
    "boiling boil",
    "freezing freeze",
    "melting melt",
    "temperature point hot",
    "completed built finished",
    "landing land landed",
    "released release",
  ].flatMap((row) => row.split(" ").map((word): [string, string] => [word, row.split(" ")[0]!])),
);

function termOf(word: string): string | null {
  const lower = word.toLowerCase();
  if (STOP_WORDS.has(lower)) return null;
  const singular = lower.replace(/(?<=..[^s])s$/, "");
  return SYNONYMS.get(singular) ?? singular;
}

let index: Promise<MiniSearch> | undefined;

async function buildIndex(): Promise<MiniSearch> {
  const { default: Index } = await import("minisearch");
  const built = new Index({ fields: ["title", "text"], processTerm: termOf });
  built.addAll(CORPUS.map((entry, id) => ({ ...entry, id })));
  return built;
}

/** Every keyword must match, so that a question about one mountain is never answered with another's height. */
export async function searchCorpus(query: string): Promise<Fact[]> {
  const found = (await (index ??= buildIndex())).search(query, { combineWith: "AND", boost: { title: 4 } });
  return found.slice(0, MAX_RESULTS).map(({ id }) => CORPUS[id as number]!);
}
