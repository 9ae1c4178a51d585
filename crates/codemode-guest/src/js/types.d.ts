/** The worker's own functions, from which `globals.js` builds the guest's. */
interface Natives {
  call(method: string, target: string[] | null, input?: unknown): Promise<any>;
  ask(method: string, target: string[] | null, input?: unknown): any;
  pause(): Promise<void>;
  setTimer(callback: () => void, delayMs: number): number;
  clearTimer(id: number): void;
  /** Like `JSON.parse`, with large integers as BigInt. */
  parse(text: string): unknown;
  stringify(value: unknown): string;
  text(text: string): void;
  json(value: unknown): void;
  image(mimeType: string, data: string): void;
  random(): number;
  /** `Date.now`, `performance.now` and `performance.timeOrigin`. */
  now(): number;
  elapsed(): number;
  timeOrigin(): number;
  /** Runs the script of a global that loads on first use. */
  load(name: string): unknown;
  /** The source of a function. It throws if that needs anything from around it. */
  sourceOf(given: Function): string;
  /** A function that runs a file, and gives its default export. */
  compileScript(name: string, source: string, isTypeScript: boolean): () => Promise<Function>;
  /** These two are there in a build with `Intl`. */
  localeCompare?: Function;
  changeCase?(key: string, text: string, isUpper: boolean): string;
}

/** What a prelude is given. */
interface Host extends Pick<Natives, "call" | "ask" | "parse" | "sourceOf" | "compileScript"> {
  /** Adds a global that cannot be replaced. */
  define(name: string, value: unknown): void;
  /** Adds a global that is made on first use, and gives way to any other use of its name. */
  offer(name: string, make: () => unknown): void;
}

type UrlParts = Record<string, string>;

interface WebNatives {
  parseUrl(input: string, base: string | undefined): UrlParts | undefined;
  changeUrl(href: string, part: string, value: string): UrlParts | undefined;
  formEncode(text: string): string;
  formDecode(text: string): string;
  utf8Encode(text: string): Uint8Array;
  utf8Decode(bytes: Uint8Array, fatal: boolean): string | undefined;
}

interface CryptoNatives {
  digest(algorithm: string, bytes: Uint8Array): Uint8Array | undefined;
  randomBytes(count: number): Uint8Array;
}

interface CsvNatives {
  records(text: string, delimiter: number): string[][];
}

/** A key is `[locales, options]` as JSON. With `inParts`, a text comes as `[{ type, value }]`. */
interface IntlNatives {
  resolve(service: string, key: string): object;
  locales(key: string, onlySupported: boolean): string[];
  timeZones(): string[];
  formatDate(key: string, time: number, localOffset: number, inParts: boolean): any;
  formatNumber(key: string, value: number | string, inParts: boolean): any;
  formatRelative(key: string, value: number, unit: string, inParts: boolean): any;
  formatList(key: string, items: string[], inParts: boolean): any;
  selectPlural(key: string, value: number): string;
  compare(key: string, left: unknown, right: unknown): number;
}

interface IntlLibrary {
  Intl: object;
  /** What the method of this name gives for a date or a number. */
  localize(value: unknown, method: string, locales: unknown, options: unknown): string;
}

interface JSON {
  rawJSON(text: string): object;
  isRawJSON(value: unknown): value is { rawJSON: string };
}

declare class DOMException extends Error {
  constructor(message: string, name: string);
}
