/** Code mode for AI agents: a model writes short programs that call your tools, in a sandbox. */

/// <reference lib="esnext.disposable" preserve="true" />

export { type Approval, CodeMode, type Options } from "./code-mode.js";
export type { CallOptions, Conversation } from "./conversation.js";
export { CodeModeError } from "./error.js";
export { type Call, type Schema, tool, type Tool } from "./functions.js";
export type { Definitions, Format, ModelCall, Reply } from "./providers.js";
export type { Answer, Completed, Failed, Image, Output, Result, Waiting } from "./results.js";
