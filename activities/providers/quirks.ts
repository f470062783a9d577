/**
 * Ways in which some servers want a request changed, each with the words of the refusal that shows it. A model's name
 * cannot tell, since anyone may serve any model under any name.
 */
const QUIRKS = {
  /** Mistral, and its chat template on other servers. */
  replyAfterResults: /Unexpected role 'user' after role 'tool'|roles must alternate/i,
  /** Mistral. */
  shortCallIds: /Tool call id .* length of 9/i,
  /** DeepSeek and Kimi, also for messages that another model wrote. */
  reasoningOnEveryMessage: /reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content/i,
  /** Gemini, for calls that another model made. */
  signatureOnEveryCall: /missing a thought_signature/i,
  /** OpenAI's newer models, under a name of the customer's own at Azure. */
  maxCompletionTokens: /use 'max_completion_tokens'/i,
  /** Only organisations that OpenAI has verified may read summaries of reasoning. */
  noReasoningSummary: /reasoning[. ]summar/i,
  noStreamOptions: /stream_options/,
  noCacheKey: /prompt_cache_key/,
  noEagerInput: /eager_input_streaming/,
  /** Any server that refuses part of a tool's schema. */
  plainSchemas:
    /input_schema|invalid schema|function_declarations|json schema|schema (conversion|validation)|function\.parameters/i,
};

export type Quirk = keyof typeof QUIRKS;

const learned = new Map<string, Set<Quirk>>();

/** What this worker has learned of one model at one address, so that each lesson costs one refused request. */
export function quirksOf(url: string, model: string): Set<Quirk> {
  const key = `${url} ${model}`;
  if (!learned.has(key)) learned.set(key, new Set());
  return learned.get(key)!;
}

/** A quirk that the refusal shows, and that the request did not allow for. */
export function quirkShownBy(refusal: string, allowedFor: ReadonlySet<Quirk>): Quirk | undefined {
  return (Object.keys(QUIRKS) as Quirk[]).find((quirk) => !allowedFor.has(quirk) && QUIRKS[quirk].test(refusal));
}
