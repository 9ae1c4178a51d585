// The globals of a cell. The standard ones (console, setTimeout, URL and so on) come with the `dom` library.

interface ToolEntry {
  id: string;
  name: string;
  label?: string;
  description: string;
  source: "openclaw" | "client";
  sourceName: string;
  /** The input, as a short type. */
  input: string;
  /** The output, if its type is known in full. */
  output?: string;
}

interface Tools {
  search(query: string, options?: { limit?: number }): Promise<ToolEntry[]>;
  describe(id: string): Promise<ToolEntry & { parameters: unknown; outputSchema?: unknown }>;
  callValue(id: string, input?: unknown): Promise<any>;
  call(id: string, input?: unknown): Promise<{ tool: ToolEntry; result: { content: McpContent[]; details: any } }>;
}

/** Every tool except those of MCP servers. */
declare const ALL_TOOLS: readonly ToolEntry[];
declare const tools: Tools;
declare const namespaces: Record<string, any>;

/** The declaration files of this run. */
declare const API: {
  list(prefix?: string): Promise<{ files: { path: string; bytes: number }[] }>;
  read(path: string): Promise<{ path: string; content: string }>;
};

/** JSON that is kept between the cells of a run. */
declare const results: {
  save(value: unknown): Promise<{ id: string; bytes: number; shape: string; preview: string }>;
  load(id: string): Promise<any>;
  delete(id: string): Promise<boolean>;
};

/** Appends text to the output; an object is written as JSON. */
declare function text(value: unknown): void;
/** Appends a value to the output. */
declare function json(value: unknown): void;
/** Appends a picture, given as an MCP image block. */
declare function image(block: { data?: string; mimeType?: string }): void;
/** Suspends the cell until the next `wait`. */
declare function yield_control(reason?: string): Promise<void>;

