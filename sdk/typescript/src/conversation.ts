/** One model's use of the tools. */

import type { CallToolResult } from "@modelcontextprotocol/client";

import { messageOf } from "./error.js";
import type { Params } from "./program.js";
import { type Definitions, type Format, type ModelCall, type Reply, respond } from "./providers.js";
import { type Answer, answerOf, refusal, type Result, resultOf } from "./results.js";

const MAX_ARGUMENT_BYTES = 16 << 20;

export interface CallOptions {
  /** Aborting ends the cell, and the calls that it has under way. */
  signal?: AbortSignal;
}

export interface Host {
  request<T>(method: string, params: Params, signal?: AbortSignal): Promise<T>;
  end(conversation: string): Promise<void>;
}

/** It has its own cells and saved results, and sees none of another's. */
export class Conversation implements AsyncDisposable {
  readonly #host: Host;
  readonly id: string;

  constructor(host: Host, id: string) {
    this.#host = host;
    this.id = id;
  }

  /** Runs the body of an async function, until it ends or has to wait. */
  async exec(
    code: string,
    { language, signal }: CallOptions & { language?: "javascript" | "typescript" } = {},
  ): Promise<Result> {
    return resultOf(await this.#call("exec", { code, language }, signal));
  }

  /** Goes on with a waiting cell, or ends it. */
  async wait(
    waiting: Result | string,
    { terminate, signal }: CallOptions & { terminate?: boolean } = {},
  ): Promise<Result> {
    const runId = typeof waiting === "string" ? waiting : waiting.status === "waiting" && waiting.runId;
    if (!runId) throw new TypeError("This cell is not waiting.");
    return resultOf(await this.#call("wait", { runId, terminate }, signal));
  }

  /** Runs corrected code. The calls that the failed cell made are not made again. */
  async resume(failed: Result | string, code: string, { signal }: CallOptions = {}): Promise<Result> {
    const resume = typeof failed === "string" ? failed : failed.status === "failed" && failed.resume;
    if (!resume) throw new TypeError("This cell has nothing to resume. Give the code to `exec`.");
    return resultOf(await this.#call("exec", { code, resume }, signal));
  }

  /** The `tools` of a request to that API. */
  async toolDefinitions<F extends Format>(format: F): Promise<Definitions[F][]> {
    return (await this.#definitions(format)).tools;
  }

  /** What a system prompt should say of the config's servers, if there are any. */
  async instructions(): Promise<string | undefined> {
    return (await this.#definitions("anthropic")).instructions ?? undefined;
  }

  /** Executes a model's call as its API gave it, and gives the reply in that API's form. */
  async respond<C extends ModelCall>(call: C, options?: CallOptions): Promise<Reply<C>> {
    return (await respond(call, (name, input) => this.call(name, input, options))) as Reply<C>;
  }

  /** Executes a model's call, whose input may be JSON text. What is wrong with it is in the answer. */
  async call(name: string, input: unknown, { signal }: CallOptions = {}): Promise<Answer> {
    try {
      if (typeof input === "string") input = JSON.parse(input || "{}");
    } catch (error) {
      return answerOf(refusal(`The arguments are not JSON: ${messageOf(error)}`));
    }
    if (typeof input !== "object" || input === null || Array.isArray(input)) {
      return answerOf(refusal("The arguments must be a JSON object."));
    }
    return answerOf(await this.#call(name, input, signal));
  }

  /** Ends its cells, and forgets its saved results. */
  async close(): Promise<void> {
    await this.#host.end(this.id);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  #definitions<F extends Format>(format: F) {
    type Listed = { tools: Definitions[F][]; instructions: string | null };
    return this.#host.request<Listed>("codemode/definitions", { conversation: this.id, format });
  }

  async #call(name: string, input: object, signal?: AbortSignal): Promise<CallToolResult> {
    // A message that is too long would get no answer.
    if (Buffer.byteLength(JSON.stringify(input)) > MAX_ARGUMENT_BYTES) {
      return refusal("The arguments are over 16 MiB, so nothing ran.");
    }
    const params = { name, arguments: input, _meta: { "codemode/conversation": this.id } };
    return this.#host.request("tools/call", params, signal);
  }
}
