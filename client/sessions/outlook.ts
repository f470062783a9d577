import { UnavailableError, UsageError } from "../../core/errors.ts";
import { withOwnVariables } from "../../core/host/environment/sealed.ts";
import { type Capabilities, capabilitiesOf } from "../../core/host/models/capabilities.ts";
import { chooseModel, type ModelChoice } from "../../core/host/models/choice.ts";
import { fetchVia } from "../../core/host/network/fetch.ts";
import type { Settings, SettingsInput } from "../../core/settings/index.ts";
import type { Backend } from "./backend.ts";
import { checkIdentity } from "./identity.ts";
import { findSession, idTaken, newSessionId } from "./lookup.ts";
import { type UserOptions, variablesFor } from "./secrets.ts";
import { placeOf, type SettingsOptions, settleSettings, storedSettings } from "./turn-settings.ts";

export interface OutlookOptions extends SettingsOptions, UserOptions {
  /** The id for a new session, which has to be free. */
  id?: string;
  /** The session that the turn would continue. */
  sessionId?: string;
  /** Another model to try. Given alone, a model's name also chooses its vendor. */
  switchTo?: Pick<SettingsInput, "provider" | "model">;
}

/** What the next turn would run with. */
export interface Outlook extends Pick<Settings, "provider" | "model"> {
  /** A real path. */
  workspace: string;
  settings: Settings;
  warnings: string[];
  /** Why the model cannot be used, such as a missing key. Scripts run all the same. */
  modelError: Error | null;
}

export async function outlookOf(backend: Backend, options: OutlookOptions): Promise<Outlook> {
  const { store } = backend;
  const { id, sessionId, switchTo } = options;
  if (id !== undefined && (await store.sessions.get(newSessionId(id)))) throw idTaken(id);
  const session = sessionId === undefined ? undefined : await findSession(store, sessionId);
  if (session) checkIdentity(session, options);
  const { variables } = await variablesFor(backend, session, "prompt", options);
  const place = { ...placeOf(backend, options.workspace, session), env: withOwnVariables(backend.env, variables) };
  const base = session && (await storedSettings(store, session));
  const { settings, warnings } = await settleSettings({ ...options, ...place, base, usesModel: false });
  const known = { workspace: place.workspace, settings, warnings };
  try {
    const next = await settleSettings({ ...place, base: settings, settings: switchTo, usesModel: true });
    const { provider, model } = place.remote ? next.settings : chooseModel(next.settings, next.env);
    return { ...known, provider, model, modelError: null };
  } catch (error) {
    return { ...known, provider: settings.provider, model: settings.model, modelError: error as Error };
  }
}

export async function modelCapabilities(
  backend: Backend,
  options: OutlookOptions,
): Promise<ModelChoice & Capabilities> {
  const { provider, model, settings, modelError } = await outlookOf(backend, options);
  if (modelError) throw modelError;
  if (!provider || !model)
    throw new UsageError("A remote worker chooses this model. Give `provider` and `model` in the settings.");
  const { env } = backend;
  const send: typeof fetch = (url, init = {}) => fetchVia(env, String(url), init);
  const capabilities = await capabilitiesOf({ provider, model }, settings, env, send).catch((cause: unknown) => {
    throw new UnavailableError(`${provider} did not say what ${model} can do. Check that its server runs.`, { cause });
  });
  return { provider, model, ...capabilities };
}
