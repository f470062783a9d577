// Starts run.ts as the build has bundled it, which loads in less than half the time.
await import(new URL("../bin/worker/run.js", import.meta.url).href);
