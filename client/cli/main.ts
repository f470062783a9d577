#!/usr/bin/env node
// Starts run.ts as the build has bundled it, which loads in half the time.
await import(new URL("../../bin/cli/run.js", import.meta.url).href);
