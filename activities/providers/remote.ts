import { capabilitiesOf } from "../../core/host/models/capabilities.ts";
import { estimateTokens, wellFormed } from "../../core/text.ts";
import type { AssistantBlock, MediaBlock, ModelTool } from "../../core/transcript.ts";
import { NO_TOKENS, type Tokens, totalTokens } from "../../core/usage.ts";
import { type ModelReply, type ModelRequest, type Provider, ProviderError } from "../engine/provider.ts";
import type { Adapter, AdapterOptions, WireRequest } from "./adapter.ts";
import { wireName } from "./calls.ts";
import { createDeltas } from "./deltas.ts";
import { type Reached, toProviderError } from "./failures.ts";
import { loadMedia } from "./media.ts";
import { quirkShownBy, quirksOf } from "./quirks.ts";
import { renameKeys, wireTools } from "./schemas.ts";
import { toWireMessages } from "./wire-messages.ts";

type Optional = "media" | "reasoning";

/** How providers word a refusal of something that a request can do without. */
const REFUSALS: Record<Optional, RegExp> = {
  media: /image|audio|multimodal|\bvision|\bpdf|\bdocument\b|\bfile(_data)?\b/i,
  reasoning: /signature|different conversation|encrypted.content|reasoning_(content|details)|['"]reasoning['"]/i,
};

const NO_COUNTS = "The server reported no token counts, so this step's are estimated at four characters each.";

/** Applies the rules that hold for every API around one adapter. */
export function remoteProvider(adapter: Adapter, options: AdapterOptions): Provider {
  const { provider: name, model, settings, endpoint, env, fetch } = options;
  const quirks = quirksOf(endpoint.url, model);
  const fail = (thrown: unknown, reached: Reached): ProviderError =>
    thrown instanceof ProviderError ? thrown : toProviderError(thrown, name, endpoint, reached);

  const capabilities: Provider["capabilities"] = () =>
    capabilitiesOf(options, settings, env, fetch).catch((error: unknown) => Promise.reject(fail(error, "nothing")));

  async function objections(): Promise<(block: MediaBlock) => string | undefined> {
    const { vision, audio, pdf } = await capabilities();
    return ({ type, mediaType }) => {
      if (type === "image") return vision ? undefined : `${model} takes no images`;
      if (type === "document") return pdf ? undefined : `${model} takes no PDFs`;
      if (!audio) return `${model} takes no audio`;
      return adapter.audioTypes?.includes(mediaType) ? undefined : `${model} takes no ${mediaType}`;
    };
  }

  /** One request. Tokens that the server bills and does not report are estimated, so that limits still hold. */
  async function send(
    wire: Pick<WireRequest, "system" | "tools" | "wireMessages" | "quirks">,
    { onDelta, signal, cacheKey }: ModelRequest,
  ): Promise<ModelReply> {
    let [reached, output, reported] = ["nothing" as Reached, "", NO_TOKENS];
    const estimate = (): Tokens => ({
      ...(totalTokens(reported) > 0 ? reported : { ...NO_TOKENS, inputTokens: estimateInput(wire) }),
      outputTokens: Math.max(reported.outputTokens, estimateTokens(output)),
    });
    try {
      const answer = await adapter.send({
        ...wire,
        signal,
        cacheKey,
        capabilities: await capabilities(),
        deltas: createDeltas(onDelta, wire.tools, (piece) => ([reached, output] = ["output", output + piece])),
        onAccepted: () => (reached = "stream"),
        onTokens: (tokens) => (reported = tokens),
      });
      if (answer.stop === "discard") answer.detail ??= `it ended with the reason "${answer.response.finishReason}"`;
      return { ...answer, tokens: answer.tokens ?? estimate(), warnings: answer.tokens ? [] : [NO_COUNTS] };
    } catch (thrown) {
      throw Object.assign(fail(thrown, reached), reached === "output" && { billed: estimate() });
    }
  }

  async function reply(
    request: ModelRequest,
    without: Optional[],
    allowFor: WireRequest["quirks"],
  ): Promise<ModelReply> {
    const media = await loadMedia(request, without.includes("media") ? () => `${name} refused it` : await objections());
    const { tools, renamed } = wireTools(request.tools, allowFor.has("plainSchemas"));
    const wireMessages = toWireMessages(request.messages, {
      tools: request.tools,
      renamed,
      isOwn: (message) => message.provider === name && message.model === model,
      reasoningFrom: without.length > 0 ? Infinity : media.prefixChangedAt,
      media: media.parts,
    });
    try {
      const wire = allWellFormed({ system: request.system.trim() && request.system, tools, wireMessages });
      const answer = await send({ ...wire, quirks: allowFor }, request);
      // One conversation's schemas say nothing of another's.
      for (const quirk of allowFor) if (quirk !== "plainSchemas") quirks.add(quirk);
      const warnings = [...new Set([...media.warnings, ...(answer.warnings ?? [])])];
      return allWellFormed({ ...answer, content: usableContent(answer, request.tools, renamed), warnings });
    } catch (error) {
      if (!(error instanceof ProviderError) || error.kind !== "rejected" || error.billed) throw error;
      // The transcript never changes, so what is refused once would be refused for ever.
      const quirk = quirkShownBy(error.message, allowFor);
      if (quirk) return reply(request, without, new Set([...allowFor, quirk]));
      const carried: Record<Optional, boolean> = {
        media: [...media.parts.values()].some((part) => part.type !== "text"),
        reasoning: wireMessages.some(
          (message) => message.role === "assistant" && message.blocks.some(({ type }) => type === "reasoning"),
        ),
      };
      const culprit = (["media", "reasoning"] as const).find(
        (what) => carried[what] && REFUSALS[what].test(error.message),
      );
      if (!culprit) throw error;
      const answer = await reply(request, [...without, culprit], allowFor);
      const warning = `The request was sent again without its ${culprit}, because ${error.message}`;
      return { ...answer, warnings: [warning, ...(answer.warnings ?? [])] };
    }
  }

  return {
    name,
    model,
    capabilities,
    reply: (request) =>
      reply(request, [], new Set(quirks)).catch((error: unknown): ModelReply => {
        if (!(error instanceof ProviderError) || error.kind !== "filtered") throw error;
        return { content: [], stop: "refusal", detail: error.message, tokens: error.billed ?? NO_TOKENS, response: {} };
      }),
  };
}

/** Media are left out, since the length of their base64 says little of their tokens. */
function estimateInput({
  system,
  tools,
  wireMessages,
}: Pick<WireRequest, "system" | "tools" | "wireMessages">): number {
  return estimateTokens(
    JSON.stringify([system, tools, wireMessages], (key, value) => (key === "data" || key === "call" ? "" : value)),
  );
}

function usableContent(
  { content, stop }: ModelReply,
  tools: ModelTool[],
  renamed: Map<string, string>,
): AssistantBlock[] {
  if (stop === "discard") return [];
  const ownNames = new Map([...renamed].map(([own, sent]) => [sent, own]));
  return content.flatMap((block): AssistantBlock[] => {
    if (block.type !== "tool_call") return block.type === "text" && !block.text ? [] : [block];
    if (stop === "refusal") return [];
    const name = tools.find((tool) => wireName(tool.name) === block.name)?.name ?? block.name;
    return [{ ...block, name, input: renameKeys(block.input, ownNames) }];
  });
}

/** A copy of plain data, with no lone surrogate in any string or key. */
function allWellFormed<T>(value: T): T {
  if (typeof value === "string") return wellFormed(value) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(allWellFormed) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [wellFormed(key), allWellFormed(item)])) as T;
}
