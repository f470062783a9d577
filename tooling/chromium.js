// Starts the machine's own Chromium, for the web page's tests and its screenshot.
import { findProgram } from "../dist/core/host/processes/programs.js";

/** The headless shell comes first, because it opens no browser window around each page, which is most of the work. */
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];

/** Undefined if PATH has none. */
export const CHROMIUM = NAMES.map((name) => findProgram(name, process.env)).find(Boolean);

export async function launchChromium() {
  if (!CHROMIUM) throw new Error(`Found none of ${NAMES.join(", ")} on PATH. Install one.`);
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}
