import { z } from "zod";

const limit = z.int().positive();

const sandbox = z.strictObject({
  enabled: z.boolean().default(false),
  /** Without it, `container` if there is an image, and otherwise `os`. */
  provider: z.enum(["os", "container", "daytona"]).optional(),
  image: z
    .string()
    .regex(/^\w\S*$/, "expected the name of an image, such as python:3.12")
    .optional(),
  engine: z.enum(["podman", "docker"]).optional(),
  network: z.boolean().default(false),
  /** The variables of the turn that commands get besides the image's own. `*` stands for any characters. */
  variables: z.array(z.string().min(1)).default([]),
  /** Files, folders and globs of the workspace on this machine, with which a hosted one starts. */
  copy: z.array(z.string().min(1)).default([]),
  idle_minutes: z.number().positive().default(15),
  /** For the sandbox as a whole, as far as its provider can. */
  memory_mb: limit.optional(),
  cpus: z.number().positive().optional(),
  processes: limit.default(4096),
  disk_mb: limit.optional(),
  /** For each process. */
  cpu_seconds: limit.default(3600),
  file_size_mb: limit.default(4096),
});

export type SandboxSettings = z.output<typeof sandbox>;
export type SandboxProviderName = NonNullable<SandboxSettings["provider"]>;

export function providerOf({ provider, image }: SandboxSettings): SandboxProviderName {
  return provider ?? (image ? "container" : "os");
}

/** Whether the workspace's files are in the sandbox, and not on the session's host. */
export function isHosted(settings: SandboxSettings): boolean {
  return settings.enabled && settings.provider === "daytona";
}

export const processSettings = {
  /** A command that takes longer returns `status: "running"`. */
  foreground_seconds: z.number().positive().default(120),
  sandbox: sandbox.prefault({}),
  /** JSON or YAML files that declare tools. */
  manifests: z.array(z.string().min(1)).default([]),
};
