// `structuredClone`, for the types that the engine has.
() => {
  /** @type {Record<string, ErrorConstructor | undefined>} */
  const errors = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

  /**
   * A copy without its children, which may lead back to it.
   * @param {any} value
   * @param {Map<object, unknown>} copies
   */
  const shell = (value, copies) => {
    if (Array.isArray(value)) return Object.assign([], { length: value.length });
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof DataView)
      return new DataView(clone(value.buffer, copies), value.byteOffset, value.byteLength);
    if (ArrayBuffer.isView(value)) {
      const view = /** @type {any} */ (value);
      return new view.constructor(clone(view.buffer, copies), view.byteOffset, view.length);
    }
    if (value instanceof Error)
      return Object.assign(new (errors[value.name] ?? Error)(value.message), {
        stack: value.stack,
      });
    if ([Number, String, Boolean, BigInt].some((box) => value instanceof box))
      return Object(value.valueOf());
    return [Promise, WeakMap, WeakSet, WeakRef].some((kind) => value instanceof kind)
      ? refuse()
      : {};
  };

  const refuse = () => {
    throw new DOMException(
      "Functions, symbols, promises and weak collections cannot be cloned.",
      "DataCloneError",
    );
  };

  /**
   * @param {any} value
   * @param {Map<object, unknown>} copies
   * @returns {any}
   */
  const clone = (value, copies) => {
    if (typeof value === "function" || typeof value === "symbol") return refuse();
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    const copy = shell(value, copies);
    copies.set(value, copy);
    if (value instanceof Map)
      for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
    else if (value instanceof Set) for (const item of value) copy.add(clone(item, copies));
    else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
      for (const key of Object.keys(value)) {
        const item = clone(value[key], copies);
        Object.defineProperty(copy, key, {
          value: item,
          writable: true,
          enumerable: true,
          configurable: true,
        });
      }
    }
    return copy;
  };

  return { structuredClone: (/** @type {unknown} */ value) => clone(value, new Map()) };
};
