import { NAMESPACE_TYPE } from "./declarations.ts";

/** The types of what the prelude provides. */
export const AMBIENT: string = `
declare const input: any;
declare function sleep(ms: number): Promise<void>;
declare function store(key: string, value: unknown): Promise<void>;
declare function load<T = any>(key: string): Promise<T>;
declare function stored(): Promise<string[]>;
declare function continue_with(input?: unknown): Promise<never>;
declare function fresh<T>(work: () => T): Promise<Awaited<T>>;
type Settled<T> = { ok: true; value: T; error?: undefined } | { ok: false; value?: undefined; error: Error };
declare function settle<T extends readonly unknown[] | []>(all: T): Promise<{ -readonly [K in keyof T]: Settled<Awaited<T[K]>> }>;
declare function settle<T>(one: PromiseLike<T>): Promise<Settled<T>>;

declare function parseInt(value: any, radix?: number): number;
declare function parseFloat(value: any): number;
declare function isNaN(value: any): boolean;
interface Error { code?: any }
interface ObjectConstructor { values(o: any): any[]; entries(o: any): [string, any][] }
declare namespace NodeJS { type ErrnoException = Error; type Timeout = number }
interface ${NAMESPACE_TYPE}process { cwd(): string }
declare const process: ${NAMESPACE_TYPE}process;
declare const console: Record<"log" | "info" | "warn" | "error" | "debug" | "trace" | "dir" | "table" | "group" | "groupEnd" | "assert" | "time" | "timeEnd", (...values: any[]) => void>;
declare const performance: { now(): number };
declare const crypto: typeof import("node:crypto");
declare function setTimeout(run: (...args: any[]) => unknown, ms?: number, ...args: any[]): number;
declare function setInterval(run: (...args: any[]) => unknown, ms?: number, ...args: any[]): number;
declare function clearTimeout(timer?: number | null): void;
declare function clearInterval(timer?: number | null): void;
declare function queueMicrotask(run: () => unknown): void;
declare function structuredClone<T>(value: T): T;
declare function atob(base64: string): string;
declare function btoa(binary: string): string;

declare class TextEncoder { encoding: string; encode(text?: string): Uint8Array }
declare class TextDecoder {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  encoding: string;
  decode(bytes?: ArrayBufferView | ArrayBufferLike): string;
}
interface Buffer extends Uint8Array { toString(encoding?: string, start?: number, end?: number): string; [method: string]: any }
declare const Buffer: {
  new (size: number): Buffer;
  compare(a: Uint8Array, b: Uint8Array): number;
  from(data: string | ArrayBufferLike | ArrayLike<number>, encoding?: string): Buffer;
  alloc(size: number): Buffer;
  concat(parts: Uint8Array[]): Buffer;
  byteLength(data: string | Uint8Array, encoding?: string): number;
  isBuffer(value: unknown): value is Buffer;
};

declare class Pairs$ {
  constructor(init?: string | Iterable<readonly any[]> | Record<string, any>);
  append(name: string, value: any): void; set(name: string, value: any): void; delete(name: string): void;
  get(name: string): string | null; has(name: string): boolean;
  forEach(visit: (value: string, name: string) => void): void;
  keys(): IterableIterator<string>; values(): IterableIterator<string>; entries(): IterableIterator<[string, string]>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}
declare class Headers extends Pairs$ {}
declare class URLSearchParams extends Pairs$ { size: number; getAll(name: string): string[]; sort(): void }
declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string, base?: string | URL): boolean;
  href: string; origin: string; protocol: string; username: string; password: string; host: string; hostname: string;
  port: string; pathname: string; search: string; hash: string; searchParams: URLSearchParams; toJSON(): string;
}
declare class AbortSignal {
  static timeout(ms: number): AbortSignal;
  aborted: boolean; reason: any; throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void, options?: unknown): void;
  removeEventListener(type: "abort", listener: () => void): void;
}
declare class AbortController { signal: AbortSignal; abort(reason?: unknown): void }
interface RequestInit { method?: string; headers?: any; body?: string | URLSearchParams | null; signal?: AbortSignal }
interface Response {
  ok: boolean; status: number; statusText: string; url: string; headers: Headers;
  text(): Promise<string>; json(): Promise<any>; bytes(): Promise<Uint8Array>; arrayBuffer(): Promise<ArrayBuffer>;
}
declare function fetch(url: string | URL, init?: RequestInit): Promise<Response>;

declare function require(name: "fs" | "node:fs"): typeof import("node:fs");
declare function require(name: "fs/promises" | "node:fs/promises"): typeof import("node:fs/promises");
declare function require(name: string): any;

declare module "node:path" {
  interface Parsed { root: string; dir: string; base: string; ext: string; name: string }
  function join(...parts: string[]): string; function resolve(...parts: string[]): string;
  function normalize(path: string): string; function relative(from: string, to: string): string;
  function dirname(path: string): string; function basename(path: string, suffix?: string): string;
  function extname(path: string): string; function isAbsolute(path: string): boolean;
  function parse(path: string): Parsed; function format(parts: Partial<Parsed>): string;
  const sep: string, delimiter: string, posix: typeof import("node:path");
}
declare module "node:fs/promises" {
  interface Kind { isFile(): boolean; isDirectory(): boolean; isSymbolicLink(): boolean }
  interface Dirent extends Kind { name: string; parentPath: string; path: string }
  interface Stats extends Kind { size: number; mode: number; mtime: Date; mtimeMs: number }
  type Encoded = string | { encoding?: string; flag?: string; mode?: number | string; flush?: boolean; signal?: AbortSignal };
  function readFile(path: string): Promise<Buffer & string>;
  function readFile(path: string, options: Encoded): Promise<string>;
  function writeFile(path: string, data: string | Uint8Array, options?: Encoded): Promise<void>;
  function appendFile(path: string, data: string | Uint8Array, options?: Encoded): Promise<void>;
  function readdir(path: string, options: { withFileTypes: true; recursive?: boolean }): Promise<Dirent[]>;
  function readdir(path: string, options?: string | { withFileTypes?: false; recursive?: boolean }): Promise<string[]>;
  function stat(path: string): Promise<Stats>;
  function access(path: string, mode?: number): Promise<void>;
  function mkdir(path: string, options?: number | { recursive?: boolean; mode?: number | string }): Promise<void>;
  function rename(from: string, to: string): Promise<void>;
  function copyFile(from: string, to: string, mode?: number): Promise<void>;
  function rm(path: string, options?: { recursive?: boolean; force?: boolean }): Promise<void>;
  function rmdir(path: string, options?: { recursive?: boolean }): Promise<void>;
  function chmod(path: string, mode: number | string): Promise<void>;
  function unlink(path: string): Promise<void>;
  const constants: Record<"F_OK" | "R_OK" | "W_OK" | "X_OK" | "COPYFILE_EXCL" | "COPYFILE_FICLONE", number>;
}
declare module "node:fs" {
  export * as promises from "node:fs/promises";
  export { constants, Dirent, Stats } from "node:fs/promises";
}
declare module "node:crypto" {
  interface Hash { update(data: string | ArrayBufferView, encoding?: string): Hash; digest(): Buffer; digest(encoding: string): string }
  function createHash(algorithm: string): Hash;
  function createHmac(algorithm: string, key: string | ArrayBufferView): Hash;
  function randomUUID(): string;
  function getRandomValues<T extends ArrayBufferView>(array: T): T;
}
declare module "node:url" { const URL: typeof globalThis.URL, URLSearchParams: typeof globalThis.URLSearchParams }
declare module "node:timers/promises" { function setTimeout<T = void>(ms?: number, value?: T, options?: { signal?: AbortSignal }): Promise<T> }
${["path", "fs", "fs/promises", "crypto", "url", "timers/promises"]
  .map((name) => `declare module "${name}" { import all = require("node:${name}"); export = all }`)
  .join("\n")}
`;
