import { StoreError } from "./database.ts";

/** Entry N takes a store from version N to N + 1. A released entry never changes. Columns named `body` hold JSON. */
const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY, root TEXT NOT NULL, workspace TEXT NOT NULL, origin TEXT NOT NULL,
    step BIGINT NOT NULL, last_event BIGINT NOT NULL, last_input BIGINT NOT NULL, updated_at BIGINT NOT NULL,
    rules TEXT NOT NULL, checkpoint TEXT NOT NULL
  );
  CREATE INDEX sessions_by_root ON sessions (root);

  CREATE TABLE deleted (id_hash TEXT PRIMARY KEY);

  CREATE TABLE records (hash TEXT PRIMARY KEY, previous TEXT, body TEXT NOT NULL);
  CREATE TABLE holds (session TEXT NOT NULL, hash TEXT NOT NULL, step BIGINT NOT NULL, PRIMARY KEY (session, hash));
  CREATE INDEX holds_by_hash ON holds (hash);

  CREATE TABLE events (session TEXT NOT NULL, last BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (session, last));

  CREATE TABLE inputs (
    session TEXT NOT NULL, number BIGINT NOT NULL, id TEXT NOT NULL, after_event BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (session, number), UNIQUE (session, id)
  );

  CREATE TABLE calls (
    id TEXT PRIMARY KEY, session TEXT NOT NULL, claimed INTEGER NOT NULL, attempts INTEGER NOT NULL,
    faults INTEGER NOT NULL, note TEXT, finished_at BIGINT, outcome TEXT, body TEXT NOT NULL
  );
  CREATE INDEX calls_by_session ON calls (session);

  CREATE TABLE requests (
    id TEXT PRIMARY KEY, session TEXT NOT NULL, root TEXT NOT NULL, call_id TEXT NOT NULL, kind TEXT NOT NULL,
    asked_at BIGINT NOT NULL, ordinal BIGINT NOT NULL, answered INTEGER NOT NULL, answer TEXT, body TEXT NOT NULL
  );
  CREATE INDEX requests_by_session ON requests (session, answered);
  CREATE INDEX requests_by_root ON requests (root, answered, asked_at, ordinal);
  CREATE INDEX requests_by_call ON requests (call_id);

  CREATE TABLE shapes (tool TEXT PRIMARY KEY, body TEXT NOT NULL);
  `,
  `
  -- Format 2 also changes stored JSON, which upgrade.ts brings up to date as it is read.
  ALTER TABLE sessions ADD COLUMN owner TEXT;
  CREATE INDEX sessions_by_owner ON sessions (owner, updated_at);
  -- What a search by state needs of the checkpoint. They are null until a session's first step in this format.
  ALTER TABLE sessions ADD COLUMN state TEXT;
  ALTER TABLE sessions ADD COLUMN read_input BIGINT;
  CREATE INDEX sessions_by_use ON sessions (updated_at);
  CREATE TABLE decisions (
    id TEXT PRIMARY KEY, decided_at BIGINT NOT NULL, session TEXT NOT NULL, owner TEXT, workspace TEXT NOT NULL,
    body TEXT NOT NULL, details TEXT
  );
  CREATE INDEX decisions_by_time ON decisions (decided_at);
  CREATE INDEX decisions_by_owner ON decisions (owner, decided_at);
  CREATE INDEX decisions_by_session ON decisions (session);
  CREATE TABLE spending (
    owner TEXT NOT NULL, workspace TEXT NOT NULL, hour BIGINT NOT NULL, steps BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL, cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL, cost DOUBLE PRECISION NOT NULL, unpriced BIGINT NOT NULL,
    PRIMARY KEY (owner, workspace, hour)
  );
  ALTER TABLE sessions ADD COLUMN secrets TEXT;
  ALTER TABLE sessions ADD COLUMN secrets_version BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN interruptions BIGINT NOT NULL DEFAULT 0;
  CREATE TABLE sealing_keys (id TEXT PRIMARY KEY, added_at BIGINT NOT NULL);
  ALTER TABLE calls ADD COLUMN waits INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE calls ADD COLUMN not_before BIGINT NOT NULL DEFAULT 0;
  CREATE TABLE operations (id TEXT PRIMARY KEY, holder TEXT NOT NULL, result TEXT, body TEXT NOT NULL);
  CREATE INDEX operations_by_holder ON operations (holder);
  CREATE TABLE places (quota TEXT NOT NULL, holder TEXT NOT NULL, expires_at BIGINT NOT NULL, PRIMARY KEY (quota, holder));
  CREATE INDEX sessions_by_folder ON sessions (workspace);
  CREATE TABLE lap_records (session TEXT NOT NULL, hash TEXT NOT NULL, step BIGINT NOT NULL, PRIMARY KEY (session, hash));
  CREATE TABLE emitted (
    session TEXT NOT NULL, id TEXT NOT NULL, number BIGINT NOT NULL, name TEXT NOT NULL, sent_at BIGINT NOT NULL,
    taken_at BIGINT NOT NULL, body TEXT, PRIMARY KEY (session, id)
  );
  CREATE INDEX emitted_by_taking ON emitted (session, taken_at, number);
  CREATE TABLE jobs (
    id TEXT PRIMARY KEY, version BIGINT NOT NULL, started BIGINT NOT NULL, held BIGINT NOT NULL, repair TEXT, patch TEXT
  );
  CREATE TABLE projects (workspace TEXT PRIMARY KEY, rules TEXT NOT NULL);
  CREATE TABLE queues (name TEXT PRIMARY KEY, body TEXT NOT NULL);
  CREATE TABLE folders (name TEXT PRIMARY KEY, path TEXT NOT NULL);
  CREATE TABLE workers (id TEXT PRIMARY KEY, queue TEXT NOT NULL, seen_at BIGINT NOT NULL, body TEXT NOT NULL);
  CREATE TABLE disks (session TEXT PRIMARY KEY, body TEXT NOT NULL);
  INSERT INTO disks SELECT id, '{}' FROM sessions WHERE id = root;
  CREATE TABLE epochs (number BIGINT PRIMARY KEY, previous BIGINT UNIQUE, copy TEXT);
  INSERT INTO epochs VALUES (0, NULL, NULL);
  CREATE TABLE suspects (session TEXT PRIMARY KEY, step BIGINT NOT NULL, epoch BIGINT NOT NULL);
  CREATE TABLE plans (
    session TEXT NOT NULL, id TEXT NOT NULL, summary TEXT, approval TEXT, body TEXT NOT NULL, PRIMARY KEY (session, id)
  );
  `,
];

export const STORE_VERSION: number = MIGRATIONS.length;
export const TABLES: readonly string[] = MIGRATIONS.join().match(/(?<=CREATE TABLE )\w+/g) ?? [];

/** The SQL that brings a store up to date. Refuses one from a newer release, before anything is written to it. */
export function migrationsFrom(version: number, where: string): readonly string[] {
  if (version <= STORE_VERSION) return MIGRATIONS.slice(version);
  throw new StoreError(
    `The store ${where} has format ${version}, from a newer Perdure; this one reads up to format ${STORE_VERSION}. ` +
      "Nothing was changed. Upgrade Perdure, or use another store.",
  );
}
