/** What comes back from a cell, or from any call of a model's. */

import type { CallToolResult } from "@modelcontextprotocol/client";

import { CodeModeError } from "./error.js";

/** A picture that a cell has shown. Its data is in base 64. */
export interface Image {
  mimeType: string;
  data: string;
}

/** What a model should read in reply to its call. */
export interface Answer {
  text: string;
  isError: boolean;
  images: Image[];
}

/** What a cell wrote with `text`, `json` or `console`. */
export type Output = { type: string; text?: string; value?: unknown };

interface Common {
  output: Output[];
  images: Image[];
  hint?: string;
}

export interface Completed extends Common {
  status: "completed";
  value: unknown;
}

export interface Waiting extends Common {
  status: "waiting";
  value?: undefined;
  runId: string;
}

export interface Failed extends Common {
  status: "failed";
  value?: undefined;
  error: string;
  /** The kind of failure, such as `timeout`. An error of the cell's own has none. */
  code?: string;
  /** It is there if the cell can be resumed. */
  resume?: string;
}

/** A cell's state. One that failed is a result too, and throws nothing. */
export type Result = Completed | Waiting | Failed;

export function answerOf({ content, isError = false }: CallToolResult): Answer {
  const texts: string[] = [];
  const images: Image[] = [];
  for (const block of content) {
    if (block.type === "image") images.push({ mimeType: block.mimeType, data: block.data });
    else texts.push(block.type === "text" ? block.text : JSON.stringify(block));
  }
  return { text: texts.join("\n"), isError, images };
}

export function resultOf(called: CallToolResult): Result {
  const { text, images } = answerOf(called);
  try {
    return { output: [], ...JSON.parse(text), images };
  } catch {
    // As when the config has turned code mode off.
    throw new CodeModeError(text);
  }
}

export function refusal(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
