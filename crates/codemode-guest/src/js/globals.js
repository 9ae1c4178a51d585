// The globals that every guest has. Built-ins are captured here, so a guest that replaces one
// changes none of these.
(/** @type {Natives} */ natives) => {
  const {
    Object: { defineProperty, freeze },
    JSON: { rawJSON },
    Reflect: { apply, construct },
    String,
    TypeError,
  } = globalThis;

  /** @type {Host["define"]} */
  const define = (name, value) => {
    defineProperty(globalThis, name, { value, enumerable: true, writable: false, configurable: false });
  };

  /** @type {Host["offer"]} */
  const offer = (name, make) => {
    /** @param {unknown} value */
    const set = (value) => {
      defineProperty(globalThis, name, { value, writable: true });
      return value;
    };
    defineProperty(globalThis, name, { get: () => set(make()), set, configurable: true });
  };

  /** @param {unknown} value */
  const show = (value) => (typeof value === "object" ? natives.stringify(value) : String(value));

  /** @param {unknown[]} values */
  const log = (...values) => {
    let line = "";
    for (let index = 0; index < values.length; index++)
      line += (index ? " " : "") + show(values[index]);
    natives.text(line);
  };

  define("text", (/** @type {unknown} */ value) => natives.text(show(value)));
  define("json", (/** @type {unknown} */ value) => natives.json(value));
  define("image", (/** @type {{ data?: unknown, mimeType?: unknown } | undefined} */ block) =>
    natives.image(String(block?.mimeType), String(block?.data ?? "")),
  );
  define("yield_control", () => natives.pause());

  const ignore = () => {};
  define(
    "console",
    freeze({
      log,
      info: log,
      warn: log,
      error: log,
      debug: log,
      trace: log,
      dir: log,
      table: log,
      group: log,
      groupEnd: ignore,
      time: ignore,
      timeEnd: ignore,
      count: ignore,
      /** @param {unknown} holds @param {unknown[]} values */
      assert: (holds, ...values) => (holds ? undefined : log("Assertion failed", ...values)),
    }),
  );

  define(
    "setTimeout",
    (/** @type {unknown} */ callback, delayMs = 0, /** @type {unknown[]} */ ...values) => {
      if (typeof callback !== "function") throw new TypeError("setTimeout takes a function first");
      return natives.setTimer(() => apply(callback, undefined, values), +delayMs);
    },
  );
  define("clearTimeout", (/** @type {unknown} */ id) =>
    typeof id === "number" ? natives.clearTimer(id) : undefined,
  );

  // Clocks and chance come through the natives, so that a cell can be given the same again.
  Math.random = natives.random;
  /** @type {any} */ (globalThis).performance = {
    now: natives.elapsed,
    get timeOrigin() {
      return natives.timeOrigin();
    },
  };
  Date.now = natives.now;
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: (engines) => String(new engines(natives.now())),
    construct: (engines, given, target) => construct(engines, given.length ? given : [natives.now()], target),
  });

  // Tools send large integers as BigInt, so `JSON.stringify` has to cope with them.
  defineProperty(BigInt.prototype, "toJSON", {
    writable: true,
    configurable: true,
    /** @this {bigint} */
    value() {
      return this >= -(2n ** 63n) && this < 2n ** 64n ? rawJSON(String(this)) : String(this);
    },
  });
  for (const name of ["atob", "btoa"]) {
    defineProperty(globalThis, name, { writable: false, configurable: false });
  }

  // Each worker copies the heap that it starts with, so what few cells use is loaded on first use.
  offer("Buffer", () => natives.load("buffer"));
  offer("CSV", () => natives.load("csv"));
  for (const [script, names] of Object.entries({
    clone: ["structuredClone"],
    crypto: ["crypto"],
    text: ["TextEncoder", "TextDecoder"],
    url: ["URL", "URLSearchParams"],
  })) {
    /** @type {any} */
    let made;
    for (const name of names) {
      const get = () => (made ??= natives.load(script))[name];
      defineProperty(globalThis, name, { get, enumerable: true });
    }
  }

  // Code that logs only `error.stack` counts on finding the message there, as V8 has it.
  const { captureStackTrace, prototype: errors } = /** @type {any} */ (Error);
  const { toString: headline } = errors;
  const framesOf = /** @type {() => unknown} */ (Object.getOwnPropertyDescriptor(errors, "stack")?.get);
  /** @param {unknown} error @param {unknown} frames */
  const stackOf = (error, frames) =>
    typeof frames === "string" ? `${apply(headline, error, [])}\n${frames}`.trimEnd() : frames;
  defineProperty(errors, "stack", {
    get() {
      return stackOf(this, apply(framesOf, this, []));
    },
  });
  /** @type {(error: any, below?: unknown) => void} */
  const capture = (error, below = capture) => {
    captureStackTrace(error, below);
    defineProperty(error, "stack", { value: stackOf(error, error.stack) });
  };
  defineProperty(Error, "captureStackTrace", { value: capture });

  const { call, ask, parse, sourceOf, compileScript } = natives;
  return freeze({ define, offer, call, ask, parse, sourceOf, compileScript });
};
