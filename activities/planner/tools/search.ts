import { CORPUS, type Fact } from "./corpus.ts";

const STOP_WORDS =
  `a an the of in on at to for from and between is are was were be been do does did has have had it its s
  what which who when where how many much number there about me tell mount mt planet city total average`.split(/\s+/);

/** Groups of words that ask for the same thing. */
const SYNONYMS = `height/tall/high/elevation/altitude length/long depth/deep distance/far/away mass/weight/weigh/heavy
  diameter/wide/width/across speed/fast/velocity/travel boiling/boil freezing/freeze melting/melt temperature/point/hot
  completed/built/finished landing/land/landed released/release`.split(/\s+/);

function termsOf(text: string): string[] {
  return (text.toLowerCase().match(/[\p{L}\d]+/gu) ?? [])
    .filter((word) => !STOP_WORDS.includes(word))
    .map((word) => word.replace(/(?<=..[^s])s$/, ""))
    .map((word) => SYNONYMS.find((group) => group.split("/").includes(word)) ?? word);
}

/** The best three. Every keyword must match, so that one mountain's height is never given for another's. */
export function searchCorpus(query: string): Fact[] {
  const wanted = termsOf(query);
  const fit = (title: string[]): number => title.filter((term) => wanted.includes(term)).length / title.length;
  return CORPUS.filter(
    ({ title, text }) => wanted[0] && wanted.every((term) => termsOf(`${title} ${text}`).includes(term)),
  )
    .sort((a, b) => fit(termsOf(b.title)) - fit(termsOf(a.title)))
    .slice(0, 3);
}
