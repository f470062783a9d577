import type { RemoteProvider } from "../../core/host/models/choice.ts";
import { wellFormed } from "../../core/text.ts";
import type { AssistantBlock, MediaBlock, ModelTool } from "../../core/transcript.ts";
import type { Adapter, AdapterOptions } from "./adapter.ts";
import { wireName, wireTool } from "./calls.ts";
import { createDeltas } from "./deltas.ts";
import { toProviderError } from "./failures.ts";
import { loadMedia } from "./media.ts";
import type { Capabilities, ModelReply, ModelRequest, Provider, ProviderError } from "../engine/provider.ts";
import { toTurns } from "./turns.ts";

type Optional = "media" | "reasoning";

/** How providers word a refusal of something that a request can do without. */
const REFUSALS: Record<Optional, RegExp> = {
  media: /image|audio|multimodal|\bvision/i,
  reasoning: /signature|different conversation|encrypted.content|reasoning_(content|details)|['"]reasoning['"]/i,
};

/** Applies the rules that hold for every API around one adapter. */
export function remoteProvider(name: RemoteProvider, adapter: Adapter, options: AdapterOptions): Provider {
  const { model, settings, endpoint } = options;
  const fail = (error: unknown): ProviderError => toProviderError(error, name, endpoint);

  async function capabilities(): Promise<Capabilities> {
    const reported = await adapter.capabilities().catch((error: unknown) => Promise.reject(fail(error)));
    return { ...reported, contextSize: settings.context_window ?? reported.contextSize };
  }

  async function objections(): Promise<(block: MediaBlock) => string | undefined> {
    const { vision, audio } = await capabilities();
    return ({ type, mediaType }) => {
      if (type === "image") return vision ? undefined : `${model} takes no images`;
      if (!audio) return `${model} takes no audio`;
      return adapter.audioTypes?.includes(mediaType) ? undefined : `${model} takes no ${mediaType}`;
    };
  }

  async function reply(request: ModelRequest, without: Optional[] = []): Promise<ModelReply> {
    const media = await loadMedia(request, without.includes("media") ? () => `${name} refused it` : await objections());
    const turns = toTurns(request.messages, {
      tools: request.tools,
      isOwn: (message) => message.provider === name && message.model === model,
      reasoningFrom: without.length > 0 ? Infinity : media.prefixChangedAt,
      media: media.parts,
    });
    const wire = allWellFormed({
      system: request.system.trim() && request.system,
      tools: request.tools.map(wireTool),
      turns,
    });
    try {
      const answer = await adapter.send({
        ...wire,
        deltas: createDeltas(request.onDelta, wire.tools),
        signal: request.signal,
      });
      const warnings = [...new Set([...media.warnings, ...(answer.warnings ?? [])])];
      return allWellFormed({ ...answer, content: usableContent(answer, request.tools), warnings });
    } catch (thrown) {
      // The transcript never changes, so what is refused once would be refused for ever. Go on without it.
      const error = fail(thrown);
      const carried: Record<Optional, boolean> = {
        media: [...media.parts.values()].some((part) => part.type !== "text"),
        reasoning: turns.some(
          (turn) => turn.role === "assistant" && turn.blocks.some((block) => block.type === "reasoning"),
        ),
      };
      const culprit = (["media", "reasoning"] as const).find(
        (what) => carried[what] && REFUSALS[what].test(error.message),
      );
      if (error.kind !== "rejected" || !culprit) throw error;
      const answer = await reply(request, [...without, culprit]);
      const warning = `The request was sent again without its ${culprit}, because ${error.message}`;
      return { ...answer, warnings: [warning, ...(answer.warnings ?? [])] };
    }
  }

  return { name, model, capabilities, reply: (request) => reply(request) };
}

function usableContent({ content, stop }: ModelReply, tools: ModelTool[]): AssistantBlock[] {
  if (stop === "discard") return [];
  return content.flatMap((block): AssistantBlock[] => {
    if (block.type !== "tool_call") return block.type === "text" && !block.text ? [] : [block];
    if (stop === "refusal") return [];
    return [{ ...block, name: tools.find((tool) => wireName(tool.name) === block.name)?.name ?? block.name }];
  });
}

/** A copy of plain data, with no lone surrogate in any string or key. */
function allWellFormed<T>(value: T): T {
  if (typeof value === "string") return wellFormed(value) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(allWellFormed) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [wellFormed(key), allWellFormed(item)])) as T;
}
