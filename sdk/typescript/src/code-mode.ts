/** The program with its tools, started when it is needed. */

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";

import { Conversation, type Host } from "./conversation.js";
import { CodeModeError, messageOf } from "./error.js";
import { callWithJson, declare, type Tool } from "./functions.js";
import { findProgram } from "./locate.js";
import { type Launch, type Params, Program } from "./program.js";

/** A call that runs only if the `approve` callback gives `true`. */
export interface Approval {
  /** Its name. */
  tool: string;
  /** Such as `mcp:github:create_issue`. */
  toolId: string;
  input: unknown;
  conversation: string;
  /** Each of the config's rules that asks about it, in words for a person. */
  reasons: string[];
  /** Aborts when nobody waits for the verdict any more. */
  signal: AbortSignal;
}

export interface Options {
  /** Each is a function, or a `tool` with its schemas. */
  tools?: Record<string, Tool | Tool["execute"]>;
  /** A config file, which may be another program's list of MCP servers, or its content. */
  config?: string | object;
  /** A folder that cells may read. */
  workspace?: string;
  /** Without it, a call that needs approval is refused. */
  approve?(approval: Approval): boolean | PromiseLike<boolean>;
  /** Gets each line that the program logs. The default is `console.error`. */
  log?(line: string): void;
  /** Another `codemode` than the one in this package, of the same version. */
  program?: string;
}

/**
 * Runs cells that call `tools` and the config's servers. It is its own first conversation.
 *
 * It keeps this process alive until it is closed, and ends when this process does.
 */
export class CodeMode extends Conversation {
  readonly #keeper: Keeper;

  private constructor(keeper: Keeper) {
    super(keeper, randomUUID());
    this.#keeper = keeper;
  }

  static async start(options: Options = {}): Promise<CodeMode> {
    const keeper = new Keeper(options);
    await keeper.running().started();
    return new CodeMode(keeper);
  }

  /** Another conversation with the same tools. The same `id` gives the same one. */
  conversation(id: string = randomUUID()): Conversation {
    return new Conversation(this.#keeper, id);
  }

  /** Ends the program, with its servers and all conversations. */
  override async close(): Promise<void> {
    await this.#keeper.close();
  }
}

/** What the program asks about a call. `json` is its input. */
type Asked = { name: string; id: string; json: string; conversation: string; reasons?: string[] };

/** Starts the program, again if it has died, and answers what it asks. */
class Keeper implements Host {
  readonly #tools = new Map<string, Tool>();
  readonly #approve: Options["approve"];
  readonly #launch: Launch;
  /** By conversation, that of its latest request. Its callbacks run in it. */
  readonly #contexts = new Map<string, ReturnType<typeof AsyncLocalStorage.snapshot>>();
  #program?: Program;
  #isClosed = false;

  constructor({ tools = {}, approve, log = console.error, ...options }: Options) {
    for (const [name, given] of Object.entries(tools)) {
      this.#tools.set(name, typeof given === "function" ? { execute: given } : given);
    }
    this.#approve = approve;
    this.#launch = {
      functions: Array.from(this.#tools, ([name, given]) => declare(name, given)),
      ...commandFor(options),
      log,
      answer: (method, params, signal) => this.#answer(method, params, signal),
    };
  }

  running(): Program {
    if (this.#isClosed) throw new CodeModeError("This CodeMode is closed. Start another.");
    if (!this.#program || this.#program.hasEnded) this.#program = new Program(this.#launch);
    return this.#program;
  }

  async request<T>(method: string, params: Params, signal?: AbortSignal): Promise<T> {
    const conversation = (params["_meta"] as Record<string, string> | undefined)?.["codemode/conversation"];
    if (conversation !== undefined) this.#contexts.set(conversation, AsyncLocalStorage.snapshot());
    return this.running().request(method, params, signal);
  }

  async end(conversation: string): Promise<void> {
    this.#contexts.delete(conversation);
    if (this.#program?.hasEnded === false) await this.request("codemode/end", { conversation });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#program?.close();
  }

  async #answer(method: string, asked: Asked, signal: AbortSignal): Promise<Params> {
    // Without one, it would run in the context of whoever happened to start the program.
    const inContext = this.#contexts.get(asked?.conversation);
    return inContext ? inContext(() => this.#callBack(method, asked, signal)) : {};
  }

  async #callBack(method: string, asked: Asked, signal: AbortSignal): Promise<Params> {
    if (method === "codemode/approve") return { approved: await this.#isApproved(asked, signal) };
    const given = method === "codemode/call" && this.#tools.get(asked.name);
    return given ? callWithJson(given, asked.json, { signal, conversation: asked.conversation }) : {};
  }

  async #isApproved(asked: Asked, signal: AbortSignal): Promise<boolean> {
    const { name, id, json, conversation, reasons = [] } = asked;
    if (!this.#approve) {
      this.#launch.log(`${JSON.stringify(id)} needs approval, and CodeMode was given no \`approve\``);
      return false;
    }
    try {
      const approval = { tool: name, toolId: id, input: JSON.parse(json), conversation, reasons, signal };
      return (await this.#approve(approval)) === true;
    } catch (error) {
      this.#launch.log(`The approval callback failed, which counts as a no: ${messageOf(error)}`);
      return false;
    }
  }
}

function commandFor({ config, workspace, program = findProgram() }: Options) {
  const args = ["serve", "--library"];
  // A config may name any variable. The program passes few of them on.
  const env = { ...process.env } as Record<string, string>;
  delete env.CODEMODE_LIBRARY_CONFIG;
  if (typeof config === "string") args.push(`--config=${config}`);
  else if (config) env.CODEMODE_LIBRARY_CONFIG = JSON.stringify(config);
  if (workspace) args.push(`--workspace=${workspace}`);
  return { command: program, args, env, cwd: process.cwd() };
}
