import { fold } from "./globs.ts";

/** Names of files that hold secrets, wherever they are. In lower case, with `*` for any run of characters. */
const SECRET_FILES: readonly string[] = [
  ".env",
  ".env.*",
  "*.env",
  ".envrc",
  "*.pem",
  "*.key",
  "*.p12",
  "*.pfx",
  "*.jks",
  "*.keystore",
  "id_rsa*",
  "id_dsa*",
  "id_ecdsa*",
  "id_ed25519*",
  ".netrc",
  ".pgpass",
  ".pypirc",
  ".git-credentials",
];

/** Files that mix credentials with configuration that a task may need. Reading one asks, and no snapshot keeps one. */
const SENSITIVE_FILES: readonly string[] = [
  ".npmrc",
  ".yarnrc.yml",
  "*.tfvars",
  "*.tfvars.json",
  "*.tfstate",
  "*.tfstate.*",
  ".terraformrc",
  ".dev.vars",
  ".dev.vars.*",
  "credentials.json",
  "*.credentials.json",
  "*-credentials.json",
  "*_credentials.json",
  "credentials.toml",
  "credentials.yaml",
  "credentials.yml",
  "secrets.json",
  "secrets.toml",
  "secrets.yaml",
  "secrets.yml",
  ".secrets",
  "client_secret*.json",
  "service*account*.json",
  "*-adminsdk-*.json",
  "auth.json",
  "local.settings.json",
  "kubeconfig",
  "*.kubeconfig",
  ".dockercfg",
  ".htpasswd",
  ".my.cnf",
  ".s3cfg",
  ".boto",
  ".sentryclirc",
  ".vault-token",
  "*.p8",
  "*.ppk",
];

/** Names that fit either list but are meant to be shared. */
const SHARED_FILES: readonly string[] = [
  "*.example",
  "*.sample",
  "*.template",
  "*.dist",
  "*.pub",
  "example.env",
  "sample.env",
];

/** Folders and files that hold credentials, wherever they are. Their usual place is the user's home folder. */
export const SECRET_PLACES: readonly string[] = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker/config.json",
  ".config/gcloud",
  ".config/gh",
];

/** Secret only in the user's home folder: a project's copy is only sensitive. */
export const SECRETS_OF_USER: readonly string[] = [".npmrc", ".cargo/credentials.toml"];

/** What a confined command may read but not change, from the workspace: each decides what runs later, unconfined. */
export const READ_ONLY_PLACES: readonly string[] = [".git/hooks", ".git/config", ".perdure", ".mcp.json"];

const anyOf = (patterns: readonly string[]): string =>
  `(?:${patterns.map((pattern) => pattern.replaceAll(".", "\\.").replaceAll("*", "[^/]*")).join("|")})`;
const named = (patterns: readonly string[]): RegExp => new RegExp(`^(?!${anyOf(SHARED_FILES)}$)${anyOf(patterns)}$`);
const lastName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
const SECRET_FILE = named(SECRET_FILES);
const SENSITIVE_FILE = named(SENSITIVE_FILES);
const SECRET_PLACE = new RegExp(`(?:^|/)${anyOf(SECRET_PLACES)}(?:/|$)`);

/** Whether a path, absolute or not, is a secret by its name or its folder, in any letter case. */
export function isSecret(path: string): boolean {
  const folded = fold(path);
  return SECRET_FILE.test(lastName(folded)) || SECRET_PLACE.test(folded);
}

/** Whether a path, or a rule's pattern, has the name of a file that often holds credentials. */
export function isSensitive(path: string): boolean {
  return SENSITIVE_FILE.test(fold(lastName(path)));
}
