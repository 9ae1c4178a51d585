/** The program cannot start, has died, or has refused a request. */
export class CodeModeError extends Error {
  override name = "CodeModeError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
