import Anthropic from "@anthropic-ai/sdk";
import type { ClientOptions as BedrockOptions } from "@anthropic-ai/bedrock-sdk";
import type { AuthClient, GoogleAuth } from "google-auth-library";
import { codeOf } from "../../core/errors.ts";
import { ProviderError } from "../engine/provider.ts";
import type { AdapterOptions } from "./adapter.ts";
import { useOnlyHeaders } from "./http.ts";

// Every option that an SDK would read from the worker's own environment is given here, from the turn's.

interface AnthropicClient {
  messages: Pick<Anthropic.Messages, "create">;
}

/** Each keeps the short-lived credentials that it has fetched, so they outlast the step that first needed them. */
const awsProfiles = new Map<string, BedrockOptions["providerChainResolver"]>();
const googleAccounts = new Map<string, GoogleAuth>();

export async function createClient(options: AdapterOptions): Promise<AnthropicClient> {
  const client = await connect(options);
  useOnlyHeaders(client, options.env.ANTHROPIC_CUSTOM_HEADERS);
  return client;
}

async function connect({ provider, endpoint, env, fetch }: AdapterOptions): Promise<AnthropicClient> {
  const { url: baseURL, key, keyVariable, region, project } = endpoint;
  const common = { baseURL, fetch, maxRetries: 0, logLevel: "off", openTelemetry: false } as const;
  const isToken = keyVariable.endsWith("_AUTH_TOKEN");
  switch (provider) {
    case "bedrock": {
      const { AnthropicBedrock } = await peer(import("@anthropic-ai/bedrock-sdk"), "@anthropic-ai/bedrock-sdk");
      const providerChainResolver = key ? null : await awsCredentials(env);
      return new AnthropicBedrock({ ...common, awsRegion: region, apiKey: key ?? null, providerChainResolver });
    }
    case "vertex": {
      const { AnthropicVertex } = await peer(import("@anthropic-ai/vertex-sdk"), "@anthropic-ai/vertex-sdk");
      return new AnthropicVertex({
        ...common,
        region,
        projectId: project,
        ...(await googleCredentials(key, project, env)),
      });
    }
    case "foundry": {
      const { AnthropicFoundry } = await peer(import("@anthropic-ai/foundry-sdk"), "@anthropic-ai/foundry-sdk");
      const credentials = isToken ? { apiKey: "", azureADTokenProvider: async () => key! } : { apiKey: key };
      return new AnthropicFoundry({ ...common, resource: null, ...credentials });
    }
    default:
      return new Anthropic({ ...common, ...(isToken ? { authToken: key } : { apiKey: key }) });
  }
}

/** The turn's keys, else its profile, else whatever the worker's machine has, such as a role. */
async function awsCredentials(env: AdapterOptions["env"]): Promise<BedrockOptions["providerChainResolver"]> {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = env;
  if (accessKeyId && secretAccessKey) return async () => async () => ({ accessKeyId, secretAccessKey, sessionToken });
  const files = {
    profile: env.AWS_PROFILE,
    filepath: env.AWS_SHARED_CREDENTIALS_FILE,
    configFilepath: env.AWS_CONFIG_FILE,
  };
  const name = JSON.stringify(files);
  if (!awsProfiles.has(name)) {
    const aws = await peer(import("@aws-sdk/credential-providers"), "@aws-sdk/credential-providers");
    const load = (files.profile ? aws.fromIni : aws.fromNodeProviderChain)({ ...files, ignoreCache: true });
    let known: Awaited<ReturnType<typeof load>> | undefined;
    // Credentials with no end are read from a file each time, so that a person can put them right.
    const isFresh = (): boolean => (known?.expiration?.getTime() ?? 0) > Date.now() + 300_000;
    awsProfiles.set(name, async () => async () => (known && isFresh() ? known : (known = await load())));
  }
  return awsProfiles.get(name);
}

/** The turn's access token, else its key file, else the application default credentials of the worker's machine. */
async function googleCredentials(
  token: string | undefined,
  projectId: string | undefined,
  { GOOGLE_APPLICATION_CREDENTIALS: keyFilename }: AdapterOptions["env"],
): Promise<{ authClient: AuthClient }> {
  const google = await peer(import("google-auth-library"), "google-auth-library");
  if (token) return { authClient: new google.OAuth2Client({ credentials: { access_token: token } }) };
  const name = `${projectId} ${keyFilename}`;
  const scopes = "https://www.googleapis.com/auth/cloud-platform";
  const account = googleAccounts.get(name) ?? new google.GoogleAuth({ keyFilename, projectId, scopes });
  // Only credentials that work are kept, so that a new sign-in takes effect without a new worker.
  googleAccounts.delete(name);
  try {
    const authClient = await account.getClient();
    await authClient.getAccessToken();
    googleAccounts.set(name, account);
    return { authClient };
  } catch (cause) {
    throw new Error("Failed to acquire Google credentials", { cause });
  }
}

async function peer<Module>(loading: Promise<Module>, name: string): Promise<Module> {
  try {
    return await loading;
  } catch (error) {
    if (!String(codeOf(error)).endsWith("MODULE_NOT_FOUND")) throw error;
    throw new ProviderError(
      "account",
      `This provider needs another package. Run "npm install ${name}" where Perdure is installed.`,
    );
  }
}
