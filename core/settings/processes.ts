import { z } from "zod";

const limit = z.int().positive();

const sandbox = z.strictObject({
  enabled: z.boolean().default(false),
  /** Without it, `container` if there is an image, and otherwise `os`. */
  provider: z.enum(["os", "container"]).optional(),
  image: z
    .string()
    .regex(/^\w\S*$/, "expected the name of an image, such as python:3.12")
    .optional(),
  engine: z.enum(["podman", "docker"]).optional(),
  network: z.boolean().default(false),
  /** The variables of the turn that commands get besides the image's own. `*` stands for any characters. */
  variables: z.array(z.string().min(1)).default([]),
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

export const processSettings = {
  /** A command that takes longer returns `status: "running"`. */
  foreground_seconds: z.number().positive().default(120),
  sandbox: sandbox.prefault({}),
  /** JSON or YAML files that declare tools. */
  manifests: z.array(z.string().min(1)).default([]),
};
