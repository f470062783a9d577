import { statSync } from "node:fs";
import { resolve } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { amendSettings, type LoadedSettings, loadSettings } from "../config/index.ts";
import { readMcpConfig } from "../config/mcp.ts";
import { hoistApiSecrets } from "../../core/host/environment/api-secrets.ts";
import { findExtensions } from "../../core/host/extensions/find.ts";
import { chooseModel, fallbackSettings, staysAt } from "../../core/host/models/choice.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import { doubtLaterServersFile, trustFolder } from "../../core/host/files/trusted-folders.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { outsideWorkspace } from "../../core/host/processes/programs.ts";
import { checkSandbox } from "../../core/host/sandboxes/index.ts";
import type { Store } from "../../core/host/store/index.ts";
import { literalPart, SECRET_PREFIX, variableName } from "../../core/host/environment/variables.ts";
import type { Session } from "../../core/session.ts";
import type { Settings, SettingsInput } from "../../core/settings/index.ts";
import { isTimeZone } from "../../core/settings/model.ts";
import { storedSettingsSchema } from "../../core/settings/stored.ts";
import { hoistMcpSecrets } from "../../core/host/mcp/secrets.ts";
import type { Backend } from "./backend.ts";

export interface SettingsOptions {
  /** Default: the current folder. A session keeps the one that it started with. */
  workspace?: string;
  /** The folder whose project configuration and extensions a new session gets. Default: its workspace. */
  project?: string;
  configFile?: string;
  mcpConfig?: string;
  /** These win over files and variables. The session remembers them. */
  settings?: SettingsInput;
  /** Asked when the workspace's own configuration wants more than an untrusted folder may have. */
  confirmTrust?(untrusted: NonNullable<LoadedSettings["untrusted"]>): Promise<boolean>;
}

interface TurnSettings {
  settings: Settings;
  /** The command's environment, with the secrets that were lifted out of the settings. */
  env: Environment;
  warnings: string[];
}

/** Where a turn runs. */
interface Place {
  workspace: string;
  env: Environment;
  /** On another machine, whose keys and programs cannot be checked from here. */
  remote: boolean;
}

interface SettingsRequest extends Omit<SettingsOptions, "workspace">, Place {
  user?: string;
  /** A session's own settings. Without them, those of a new session are loaded. */
  base?: Settings;
  usesModel: boolean;
}

/** The place of `session`, or without one that of a new session in `workspace`. */
export function placeOf(
  backend: Backend,
  workspace: string | undefined,
  session?: Pick<Session, "workspace" | "taskQueue">,
): Place & { taskQueue: string } {
  const { taskQueue } = session ?? backend;
  const remote = backend.isRemote(taskQueue);
  return { taskQueue, workspace: session?.workspace ?? resolveWorkspace(workspace, remote), env: backend.env, remote };
}

export function resolveWorkspace(given: string | undefined, remote: boolean): string {
  const workspace = resolve(given ?? ".");
  if (remote) return workspace;
  if (statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) return realPath(workspace);
  throw new UsageError(`The workspace ${workspace} is not a folder. Create it, or name another with --workspace.`);
}

/** @internal */
export async function storedSettings(store: Store, session: Session): Promise<Settings> {
  return storedSettingsSchema.parse(await store.records.get(session.checkpoint.settings));
}

/** The settings that a turn runs with, checked for all that can be checked before it starts. */
export async function settleSettings(request: SettingsRequest): Promise<TurnSettings> {
  const { settings, warnings } = await (request.project === undefined || request.base
    ? layerSettings(request)
    : settingsOfProject(request, realPath(request.project)));
  const lifted = hoistMcpSecrets(settings.mcp_servers);
  const liftedApis = hoistApiSecrets(settings.openapi);
  const env = { ...request.env, ...lifted.env, ...liftedApis.env, ...hoistWebhookSecrets(settings) };
  settings.mcp_servers = lifted.servers;
  settings.openapi = liftedApis.apis;
  settings.timezone ??= [env.TZ, new Intl.DateTimeFormat().resolvedOptions().timeZone].find(isTimeZone);
  if (request.remote) return { settings, env, warnings };

  if (settings.sandbox.enabled) doubtLaterServersFile(homeOf(env), request.workspace);
  if (settings.sandbox.enabled) await checkSandbox(settings.sandbox, outsideWorkspace(env, request.workspace));
  if (request.usesModel) {
    const choice = chooseModel(settings, env);
    // The offline planner is never pinned by default, so that a key which is set later takes effect.
    if (choice.provider !== "offline") Object.assign(settings, choice);
    const fallback = fallbackSettings(settings);
    const choices = fallback ? [choice, chooseModel(fallback, env)] : [choice];
    for (const priced of settings.max_cost > 0 ? choices : [])
      await (await import("../../core/host/models/pricing.ts")).requirePrice(settings, priced);
  }
  return { settings, env, warnings };
}

/** A webhook's address is often a secret too. */
function hoistWebhookSecrets(settings: Settings): Environment {
  const env: Record<string, string> = {};
  const hoist = (name: string, value: string): string => {
    if (literalPart(value) === "") return value;
    const variable = `${SECRET_PREFIX}WEBHOOK_${variableName(name)}`;
    env[variable] = value;
    return `\${${variable}}`;
  };
  if (!settings.webhook) return env;
  const headers = Object.entries(settings.webhook.headers).map(([name, value]) => [
    name,
    hoist(`HEADER_${name}`, value),
  ]);
  const { url, secret } = settings.webhook;
  settings.webhook = {
    url: hoist("URL", url),
    headers: Object.fromEntries(headers),
    ...(secret && { secret: hoist("KEY", secret) }),
  };
  return env;
}

/** Its MCP servers start in the project too, or a file in the workspace could take the place of their code. */
async function settingsOfProject(request: SettingsRequest, project: string): ReturnType<typeof layerSettings> {
  const { settings, warnings } = await layerSettings({ ...request, workspace: project });
  const found = findExtensions({ home: homeOf(request.env), workspace: project, settings });
  const own = found.filter(({ origin, refusal }) => origin === "project" && !refusal).map(({ path }) => path);
  settings.extensions = [...own, ...settings.extensions];
  for (const server of Object.values(settings.mcp_servers)) if (server.command) server.cwd ??= project;
  return { settings, warnings };
}

async function layerSettings(request: SettingsRequest): Promise<{ settings: Settings; warnings: string[] }> {
  const { workspace, env, base, mcpConfig, confirmTrust } = request;
  const overrides = { ...request.settings };
  if (mcpConfig) {
    const file = realPath(resolve(mcpConfig));
    overrides.mcp_servers = { ...(await readMcpConfig(resolve(mcpConfig))), ...overrides.mcp_servers };
    // It may hold secrets, and names programs to run.
    overrides.policy = { ...overrides.policy, denied_paths: [...(overrides.policy?.denied_paths ?? []), file] };
  }
  const options = {
    workspace,
    configFile: request.configFile && resolve(request.configFile),
    overrides,
    user: request.user,
  };
  if (base) return { settings: await amendSettings(withoutStaleModel(base, overrides), options), warnings: [] };

  const loaded = await loadSettings({ ...options, env });
  if (!loaded.untrusted) return loaded;
  if (await confirmTrust?.(loaded.untrusted)) {
    trustFolder(homeOf(env), workspace);
    return loadSettings({ ...options, env });
  }
  const { file, ignored } = loaded.untrusted;
  const warning = `This folder is not trusted, so ${file} can only tighten policy. Ignored: ${ignored.join(", ")}. Run "perdure trust" to apply it whole.`;
  return { settings: loaded.settings, warnings: [...loaded.warnings, warning] };
}

/** Naming only a new provider drops the old one's model. Naming only a model lets its name choose between vendors. */
function withoutStaleModel(base: Settings, { provider, model }: SettingsInput): Settings {
  if (provider && !model && provider !== base.provider) return { ...base, model: undefined };
  const moves = model && !provider && model !== base.model && !staysAt(base.provider, model);
  return moves ? { ...base, provider: undefined } : base;
}
