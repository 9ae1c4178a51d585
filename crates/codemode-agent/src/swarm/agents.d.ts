interface ChildOptions {
  /** Names the child in progress reports. */
  label?: string;
  /** The stage of the work that it belongs to. */
  phase?: string;
  /** `provider/model`, in place of its agent's own. */
  model?: string;
  /** How hard it thinks, such as `low` or `high`. */
  thinking?: string;
  /** Another agent to run as, if this one may start it. */
  agentId?: string;
}

/** A child has a session of its own, cannot start children, and is refused whatever needs approval. */
declare const agents: {
  /** Gives a value that fits the JSON Schema, which may have no `$ref`. Rejects with a `SwarmAgentError`. */
  run(prompt: string, options: ChildOptions & { schema: object }): Promise<any>;
  /** Gives the child's final text. Rejects with a `SwarmAgentError`. */
  run(prompt: string, options?: ChildOptions): Promise<string>;
};

/** Reports that a stage of the work begins. */
declare function phase(title: string): void;
/** Reports progress to whoever is watching. It is not part of the output. */
declare function log(message: string): void;
