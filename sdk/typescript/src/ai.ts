/** For Vercel's AI SDK: `generateText({ model, tools: await aiTools(codemode) })`. */

import { jsonSchema, tool, type ToolSet } from "ai";

import type { Conversation } from "./conversation.js";
import type { Answer } from "./results.js";

/** The tools of a `CodeMode`, or of one of its conversations. */
export async function aiTools(conversation: Conversation): Promise<ToolSet> {
  const tools: ToolSet = {};
  for (const { name, description, input_schema } of await conversation.toolDefinitions("anthropic")) {
    tools[name] = tool({
      description,
      inputSchema: jsonSchema<object>(input_schema),
      strict: false,
      execute: (input, { abortSignal }) => conversation.call(name, input, { signal: abortSignal }),
      toModelOutput: ({ output }) => forModel(output),
    });
  }
  return tools;
}

function forModel({ text, isError, images }: Answer) {
  if (isError) return { type: "error-text", value: text } as const;
  if (images.length === 0) return { type: "text", value: text } as const;
  const parts = images.map(
    ({ mimeType, data }) =>
      ({ type: "file", mediaType: mimeType, data: { type: "data", data } }) as const,
  );
  return { type: "content" as const, value: [{ type: "text", text } as const, ...parts] };
}
