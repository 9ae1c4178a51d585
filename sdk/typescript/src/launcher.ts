#!/usr/bin/env node
/** The `codemode` command: runs the program with our streams, and ends as it does. */

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { isatty } from "node:tty";

import { messageOf } from "./error.js";
import { findProgram } from "./locate.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"] as const;

function launch(): void {
  const program = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      // The terminal has told the program too. On Windows only it can, and `kill` would be fatal.
      const isFromTerminal = process.platform === "win32" || (signal === "SIGINT" && isatty(0));
      if (!isFromTerminal) program.kill(signal);
    });
  }
  program.on("error", fail);
  program.on("exit", (code, signal) => {
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    process.exit(signal ? 128 + constants.signals[signal] : code);
  });
}

function fail(error: unknown): void {
  console.error(`error: ${messageOf(error)}`);
  process.exit(2);
}

try {
  launch();
} catch (error) {
  fail(error);
}
