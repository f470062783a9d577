import { messageOf } from "../../core/errors.ts";
import type { Language } from "../../core/settings/scripts.ts";
import type { Compiled } from "../adapter.ts";
import { checkCPython } from "../cpython/check.ts";
import type { Surface } from "../engine.ts";
import { compile } from "./compile.ts";

export interface CompileRequest {
  language: Language;
  source: string;
  imports: readonly string[];
  /** Left out when it is the same as last time. */
  surface?: Surface;
}

let surface: Surface;

function answer(request: CompileRequest): Compiled {
  surface = request.surface ?? surface;
  try {
    return (request.language === "cpython" ? checkCPython : compile)(request.source, surface, request.imports);
  } catch (error) {
    const message = `The script could not be checked (${messageOf(error)}). Write it in a plainer way.`;
    return { ok: false, error: { name: "TypeCheckError", message } };
  }
}

process.on("message", (request: CompileRequest) => process.send!(answer(request)));
