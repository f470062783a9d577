import { UsageError } from "../../errors.ts";
import { type Keyring, keyringOf } from "../encryption/keyring.ts";
import { type Environment, homeOf, makePrivateFolder, storeFile } from "../paths.ts";
import { Calls } from "./calls.ts";
import { Copies } from "./copies.ts";
import type { Database, Driver } from "./database.ts";
import { Decisions } from "./decisions.ts";
import { Disks } from "./disks.ts";
import { Epochs } from "./epochs.ts";
import { Emitted } from "./emitted.ts";
import { Events } from "./events.ts";
import { Folders } from "./folders.ts";
import { Inputs } from "./inputs.ts";
import { isPostgresUrl, storeUrl } from "./location.ts";
import { Operations } from "./operations.ts";
import { Jobs } from "./jobs.ts";
import { Permissions } from "./permissions.ts";
import { Places } from "./places.ts";
import { Plans } from "./plans.ts";
import { Queues } from "./queues.ts";
import { Records } from "./records.ts";
import { Requests } from "./requests.ts";
import { withSealing } from "./sealing.ts";
import { Secrets } from "./secrets.ts";
import { Sessions } from "./sessions.ts";
import { Shapes } from "./shapes.ts";
import { Spending } from "./spending.ts";
import { Workers } from "./workers.ts";

export interface Store {
  database: Database;
  keyring: Keyring;
  secrets: Secrets;
  sessions: Sessions;
  records: Records;
  copies: Copies;
  events: Events;
  emitted: Emitted;
  inputs: Inputs;
  jobs: Jobs;
  calls: Calls;
  operations: Operations;
  places: Places;
  requests: Requests;
  plans: Plans;
  permissions: Permissions;
  shapes: Shapes;
  decisions: Decisions;
  spending: Spending;
  queues: Queues;
  workers: Workers;
  disks: Disks;
  folders: Folders;
  epochs: Epochs;
}

export async function openStore(env: Environment): Promise<Store> {
  const keyring = keyringOf(env);
  const database = await withSealing(await openDriver(env), keyring);
  return {
    database,
    keyring,
    secrets: new Secrets(database),
    sessions: new Sessions(database),
    records: new Records(database),
    copies: new Copies(database),
    events: new Events(database),
    emitted: new Emitted(database),
    inputs: new Inputs(database),
    jobs: new Jobs(database),
    calls: new Calls(database),
    operations: new Operations(database),
    places: new Places(database),
    requests: new Requests(database),
    permissions: new Permissions(database),
    plans: new Plans(database),
    shapes: new Shapes(database),
    decisions: new Decisions(database),
    spending: new Spending(database),
    queues: new Queues(database),
    workers: new Workers(database),
    folders: new Folders(database),
    disks: new Disks(database),
    epochs: new Epochs(database),
  };
}

async function openDriver(env: Environment): Promise<Driver> {
  const url = storeUrl(env);
  if (url && !isPostgresUrl(url)) {
    throw new UsageError("PERDURE_STORE must be a postgres:// URL. Unset it to use SQLite under PERDURE_HOME.");
  }
  if (url) return (await import("./postgres.ts")).openPostgres(url);
  const { openSqlite } = await import("./sqlite.ts");
  return openSqlite(storeFile(makePrivateFolder(homeOf(env))));
}
