import { createRequire } from "node:module";

import { CodeModeError } from "./error.js";

/** The path of the program, which comes in a package for each platform. */
export function findProgram(): string {
  const name = `codemode-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "codemode.exe" : "codemode";
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch (cause) {
    const advice = "Install it beside codemode, or build the program and name it as `program`.";
    throw new CodeModeError(`The package ${name} is missing. ${advice}`, { cause });
  }
}
