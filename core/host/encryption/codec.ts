import type { DataConverter, Payload, PayloadCodec, ProtoFailure } from "@temporalio/common";
import { builtFile } from "../paths.ts";
import type { Key, Keyring } from "./keyring.ts";

const ENCODING = "binary/encrypted";
const KEY_ID = "encryption-key-id";

const bytesOf = (text: string): Uint8Array => Buffer.from(text);
const textOf = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString();

/** For every Temporal client and worker. Without a key it changes nothing, but still explains a sealed payload. */
export function dataConverterOf(keyring: Keyring): DataConverter {
  const { current } = keyring;
  const codec: PayloadCodec = {
    encode: async (payloads) => (current ? payloads.map((payload) => seal(current, payload)) : payloads),
    decode: async (payloads) => payloads.map((payload) => open(keyring, payload)),
  };
  const failureConverterPath = current && builtFile("core/host/encryption/failure-converter.cjs");
  return { payloadCodecs: [codec], failureConverterPath };
}

/** For a failure as Temporal's API gives it, which no codec has seen. */
export function messageOfFailure(keyring: Keyring, { message, encodedAttributes }: ProtoFailure): string {
  if (!encodedAttributes) return message ?? "";
  return (JSON.parse(textOf(open(keyring, encodedAttributes).data)) as { message: string }).message;
}

/** The payload's own metadata stays readable. It names only a format, such as `json/plain`. */
function seal(key: Key, { metadata, data }: Payload): Payload {
  const { encoding = bytesOf(""), ...rest } = metadata ?? {};
  return {
    metadata: { ...rest, encoding: bytesOf(ENCODING), [KEY_ID]: bytesOf(key.id), "sealed-encoding": encoding },
    data: key.seal(data ?? bytesOf("")),
  };
}

/** What was written before there was a key, or sent by hand, is taken as it is. */
function open(keyring: Keyring, payload: Payload): Payload {
  const { encoding, [KEY_ID]: keyId, "sealed-encoding": inner = bytesOf(""), ...rest } = payload.metadata ?? {};
  if (textOf(encoding) !== ENCODING) return payload;
  const key = keyring.find(textOf(keyId), "A workflow's history");
  return { metadata: { ...rest, encoding: inner }, data: key.open(payload.data ?? bytesOf("")) };
}
