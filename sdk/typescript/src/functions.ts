/** Ordinary functions as tools. */

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";

import { messageOf } from "./error.js";

const MAX_RESULT_BYTES = 8 << 20;

/** Any Standard Schema that gives JSON Schema, such as one of Zod's. */
export type Schema<In = unknown, Out = In> = StandardSchemaV1<In, Out> &
  StandardJSONSchemaV1<In, Out>;

/** A call to a function that is under way. */
export interface Call {
  /** Aborts when nobody waits for the result any more. */
  signal: AbortSignal;
  conversation: string;
}

export interface Tool<Input = any, Result = any> {
  description?: string;
  /** It must describe an object. */
  input?: Schema<unknown, Input>;
  output?: Schema<Result, unknown>;
  /** It changes nothing, so it is safe to call again. */
  readOnly?: boolean;
  /** Each call is first put to the `approve` callback. */
  needsApproval?: boolean;
  execute(input: Input, call: Call): NoInfer<Result> | PromiseLike<NoInfer<Result>>;
}

/** Gives `execute` the types of its schemas. */
export function tool<Input, Result = unknown>(given: Tool<Input, Result>): Tool<Input, Result> {
  return given;
}

export function declare(name: string, given: Tool) {
  try {
    const options = { target: "draft-2020-12" } as const;
    const inputSchema = given.input?.["~standard"].jsonSchema.input(options) ?? { type: "object" };
    if (typeof given.execute !== "function") throw new Error("it has no `execute`");
    if ("inputSchema" in given) throw new Error("its `inputSchema` must be named `input`");
    if (inputSchema.type !== "object") throw new Error("its input is no object");
    return {
      name,
      description: given.description ?? "",
      inputSchema,
      outputSchema: given.output?.["~standard"].jsonSchema.output(options),
      readOnly: given.readOnly ?? false,
      needsApproval: given.needsApproval ?? false,
    };
  } catch (cause) {
    const rule = "Give a function, or `execute` with schemas that give JSON Schema.";
    throw new TypeError(`\`${name}\` cannot be a tool: ${messageOf(cause)}. ${rule}`, { cause });
  }
}

/**
 * Gives the result as JSON text, or else the error for the cell to catch. That is `unknown` if the
 * function may have had its effect.
 */
export async function callWithJson(
  given: Tool,
  input: string,
  call: Call,
): Promise<{ json: string } | { error: string } | { unknown: string }> {
  let hasReturned = false;
  try {
    const returned = await given.execute(await parse(given.input, JSON.parse(input), "input"), call);
    hasReturned = true;
    const json = JSON.stringify(await parse(given.output, returned, "result")) ?? "null";
    if (Buffer.byteLength(json) <= MAX_RESULT_BYTES) return { json };
    return { unknown: "It ran, but its result is over 8 MiB. Ask it for less." };
  } catch (error) {
    const message = messageOf(error).slice(0, 4096);
    const hasTimedOut = error instanceof Error && error.name === "TimeoutError";
    return hasReturned || hasTimedOut ? { unknown: message } : { error: message };
  }
}

async function parse(schema: Schema | undefined, value: unknown, what: string): Promise<unknown> {
  if (!schema) return value;
  const checked = await schema["~standard"].validate(value);
  if (!checked.issues) return checked.value;
  const issues = checked.issues.map(({ path = [], message }) => {
    const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
    return `${[what, ...keys].join(".")}: ${message}`;
  });
  throw new Error(issues.join("; "));
}
