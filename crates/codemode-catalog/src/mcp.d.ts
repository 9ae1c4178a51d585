declare const MCP: McpServers;

interface McpServers {
  /** Finds tools on all servers. */
  $search(query: string, options?: { limit?: number }): Promise<{ path: string; description: string; signature: string }[]>;
  /** Lists the servers. */
  $api(): Promise<{ header: string; servers: { name: string; tools: number; path?: string; problem?: string }[] }>;
}

/** What every server has beside its tools. */
interface McpServer {
  /** The declarations of one tool, of a type that those leave out, or of all; and on request their JSON Schemas. */
  $api(tool?: string, options?: { schema?: boolean }): Promise<{ header: string; schemas?: Record<string, unknown> }>;
  resources: {
    list(input?: { cursor?: string }): Promise<{ resources: { uri: string; name: string; description?: string; mimeType?: string }[]; nextCursor?: string }>;
    templates(input?: { cursor?: string }): Promise<{ resourceTemplates: { uriTemplate: string; name: string; description?: string }[]; nextCursor?: string }>;
    read(input: { uri: string }): Promise<{ contents: { uri: string; mimeType?: string; text?: string; blob?: string }[] }>;
  };
  prompts: {
    list(input?: { cursor?: string }): Promise<{ prompts: { name: string; description?: string; arguments?: { name: string; required?: boolean }[] }[]; nextCursor?: string }>;
    get(input: { name: string; arguments?: Record<string, string> }): Promise<{ messages: { role: string; content: McpContent }[] }>;
  };
}

interface McpResult<Data = any> {
  content: McpContent[];
  structuredContent?: Data;
  isError?: boolean;
  _meta?: Record<string, any>;
  /** The structured content, else the text parsed as JSON, else the text. Reading it throws if `isError`. */
  readonly value: Data;
}

/** What a REST API gives. `value` is the body, and the headers' names are in lower case. */
interface HttpResult<Data = any> extends McpResult<Data> {
  http: { status: number; headers: Record<string, string> };
}

interface McpContent {
  type: string;
  text?: string;
  data?: string;
  mimeType?: string;
  [key: string]: unknown;
}
