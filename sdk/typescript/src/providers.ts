/** Tools, a model's call, and the reply to it, as each provider's API writes them. */

import type { Answer, Image } from "./results.js";

type ObjectSchema = { type: "object"; [key: string]: unknown };
type Named = { name: string; description: string };

export interface Definitions {
  "openai-chat": { type: "function"; function: Named & { parameters: ObjectSchema } };
  "openai-responses": Named & { type: "function"; parameters: ObjectSchema; strict: false };
  anthropic: Named & { input_schema: ObjectSchema };
}

export type Format = keyof Definitions;

type AnthropicCall = { type: "tool_use"; id: string; name: string; input: unknown };
type ResponsesCall = { type: "function_call"; call_id: string; name: string; arguments: string };
type ChatCall = { type?: "function"; id: string; function: { name: string; arguments: string } };

export type ModelCall = AnthropicCall | ResponsesCall | ChatCall;

export type Reply<C extends ModelCall> = C extends AnthropicCall
  ? ReturnType<typeof forAnthropic>
  : C extends ResponsesCall
    ? ReturnType<typeof forResponses>
    : ReturnType<typeof forChat>;

export async function respond(
  call: ModelCall,
  execute: (name: string, input: unknown) => Promise<Answer>,
): Promise<Reply<ModelCall>> {
  if (call.type === "tool_use") return forAnthropic(call.id, await execute(call.name, call.input));
  if (call.type === "function_call") {
    return forResponses(call.call_id, await execute(call.name, call.arguments));
  }
  if (call.function) {
    return forChat(call.id, await execute(call.function.name, call.function.arguments));
  }
  throw new TypeError("Give one of OpenAI's tool calls, or a `tool_use` block of Anthropic's.");
}

function forAnthropic(id: string, { text, images, isError }: Answer) {
  const block = ({ mimeType, data }: Image) => {
    const media_type = mimeType as `image/${"png" | "jpeg" | "gif" | "webp"}`;
    return { type: "image", source: { type: "base64", media_type, data } } as const;
  };
  const texts = text ? [{ type: "text", text } as const] : [];
  // It takes only text in an error.
  const content = [...texts, ...(isError ? [] : images.map(block))];
  return { type: "tool_result" as const, tool_use_id: id, content, is_error: isError };
}

function forResponses(id: string, { text, images }: Answer) {
  const part = ({ mimeType, data }: Image) =>
    ({ type: "input_image", image_url: `data:${mimeType};base64,${data}` }) as const;
  const output = images.length ? [{ type: "input_text", text } as const, ...images.map(part)] : text;
  return { type: "function_call_output" as const, call_id: id, output };
}

/** A tool's message holds no picture there. */
function forChat(id: string, { text }: Answer) {
  return { role: "tool" as const, tool_call_id: id, content: text };
}
