/** One start of the `codemode` program, and MCP on its standard streams. */

import { createInterface } from "node:readline";
import type { Readable } from "node:stream";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { StandardSchemaV1 } from "@standard-schema/spec";

import { CodeModeError, messageOf } from "./error.js";

const LAST_LINES = 20;
const MAX_MESSAGE_BYTES = 128 << 20;
/** The program keeps each limit itself. This is the longest timer that there is. */
const NO_TIMEOUT = 2 ** 31 - 1;

/** The program is of our own version, so what it sends needs no check. */
const UNCHECKED: StandardSchemaV1<any> = {
  "~standard": { version: 1, vendor: "codemode", validate: (value) => ({ value }) },
};

export type Params = Record<string, unknown>;

export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  functions: object[];
  log(line: string): void;
  answer(method: string, params: any, signal: AbortSignal): Promise<Params>;
}

export class Program {
  readonly #client: Client;
  readonly #lastLines: string[] = [];
  readonly #ready: Promise<void>;
  hasEnded = false;

  constructor({ functions, log, answer, ...command }: Launch) {
    const transport = new StdioClientTransport({
      ...command,
      stderr: "pipe",
      maxBufferSize: MAX_MESSAGE_BYTES,
    });
    createInterface(transport.stderr as Readable).on("line", (line) => {
      if (this.#lastLines.push(line) > LAST_LINES) this.#lastLines.shift();
      log(line);
    });
    const experimental = { "codemode/functions": { tools: functions as never } };
    this.#client = new Client(
      { name: "codemode-typescript", version: "1" },
      { capabilities: { experimental }, versionNegotiation: { mode: "legacy" } },
    );
    this.#client.fallbackRequestHandler = ({ method, params }, { mcpReq }) =>
      answer(method, params, mcpReq.signal);
    this.#client.onclose = () => {
      this.hasEnded = true;
    };
    this.#ready = this.#client.connect(transport, { timeout: NO_TIMEOUT }).catch(async (cause) => {
      const failure = this.#explain(cause);
      await this.close();
      throw failure;
    });
  }

  async started(): Promise<void> {
    await this.#ready;
  }

  async request<T>(method: string, params: Params, signal?: AbortSignal): Promise<T> {
    await this.#ready;
    try {
      const options = { signal, timeout: NO_TIMEOUT };
      return await this.#client.request({ method, params }, UNCHECKED, options);
    } catch (cause) {
      signal?.throwIfAborted();
      throw this.#explain(cause);
    }
  }

  async close(): Promise<void> {
    this.hasEnded = true;
    await this.#client.close();
  }

  #explain(cause: unknown): CodeModeError {
    if (!this.hasEnded) return new CodeModeError(messageOf(cause), { cause });
    const words = this.#lastLines.join("\n").trim();
    const said = words ? `Its last words:\n${words}` : "It said nothing.";
    return new CodeModeError(`The codemode program has ended. ${said}`, { cause });
  }
}
