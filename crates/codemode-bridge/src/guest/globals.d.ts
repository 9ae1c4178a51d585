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

type Script = (...input: any[]) => Promise<any>;
interface Scripts {
  /** Keeps a function's source for the run's later cells. It can use nothing from around it. */
  save(name: string, script: (input: any) => unknown): Promise<void>;
}

/** Tables of text. A first row names the columns, unless `header` is false. */
interface Csv {
  parse(text: string, options: { delimiter?: string; header: false }): string[][];
  parse(text: string, options?: { delimiter?: string; header?: true }): Record<string, string>[];
  stringify(rows: readonly object[], options?: { delimiter?: string; header?: boolean }): string;
}

interface CellBuffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: string, start?: number, end?: number): string;
  equals(other: Uint8Array): boolean;
}
/** As in Node, for turning text into bytes and back. */
interface CellBufferConstructor {
  from(value: string | ArrayLike<number> | ArrayBuffer, encoding?: string): CellBuffer;
  alloc(size: number, fill?: string | number | Uint8Array, encoding?: string): CellBuffer;
  concat(list: readonly Uint8Array[], length?: number): CellBuffer;
  byteLength(value: string | ArrayBufferView | ArrayBuffer, encoding?: string): number;
  isBuffer(value: unknown): value is CellBuffer;
}

/** Appends text to the output; an object is written as JSON. */
declare function text(value: unknown): void;
/** Appends a value to the output. */
declare function json(value: unknown): void;
/** Appends a picture, given as an MCP image block. */
declare function image(block: { data?: string; mimeType?: string }): void;
/** Suspends the cell until the next `wait`. */
declare function yield_control(reason?: string): Promise<void>;

