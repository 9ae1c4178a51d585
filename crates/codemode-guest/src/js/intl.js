// `Intl`, and the methods of dates and numbers that use it. A formatter here is only its arguments,
// as JSON. `intl.rs` keeps what was made of the latest such texts.
(/** @type {IntlNatives} */ natives) => {
  const { stringify } = JSON;
  const { getTime, getTimezoneOffset } = Date.prototype;
  const { apply } = Reflect;

  /** @param {string} key @param {unknown} date @param {boolean} inParts */
  const formatDate = (key, date, inParts) => {
    const time = date === undefined ? Date.now() : Number(date);
    const offset = -60 * apply(getTimezoneOffset, new Date(time), []);
    return natives.formatDate(key, time, Math.round(offset) || 0, inParts);
  };

  /**
   * A `bigint`, or a string of decimal digits, keeps all of its digits.
   * @param {unknown} given
   */
  const numeric = (given) => {
    const value = given instanceof BigInt ? given.valueOf() : given;
    if (typeof value === "bigint") return String(value);
    return typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value) ? value : Number(value);
  };

  /** @param {Iterable<unknown>} items */
  const strings = (items = []) => {
    const list = [...items];
    if (list.every((item) => typeof item === "string")) return list;
    throw new TypeError("ListFormat takes only strings.");
  };

  /** @param {string} method */
  const unsupported = (method) => () => {
    throw new RangeError(`This Intl has no ${method}. Take each end by itself.`);
  };

  /**
   * @param {string} name
   * @param {Record<string, (key: string, ...given: any[]) => unknown>} methods
   */
  const service = (name, methods) => {
    /** @type {WeakMap<object, string>} */
    const keys = new WeakMap();
    /** @param {unknown} locales @param {unknown} options */
    function Service(locales, options) {
      if (!new.target && !["DateTimeFormat", "NumberFormat", "Collator"].includes(name))
        throw new TypeError(`Intl.${name} needs \`new\`.`);
      const key = stringify([locales, options]);
      // This is where a wrong option throws.
      natives.resolve(name, key);
      const formatter = Object.create((new.target ?? Service).prototype);
      keys.set(formatter, key);
      return formatter;
    }
    const resolvedOptions = (/** @type {string} */ key) => natives.resolve(name, key);
    for (const [method, body] of Object.entries({ ...methods, resolvedOptions })) {
      // They are bound, since `format` and `compare` are passed around.
      Object.defineProperty(Service.prototype, method, {
        configurable: true,
        get() {
          const key = keys.get(this);
          return key === undefined ? body : body.bind(undefined, key);
        },
      });
    }
    Object.defineProperty(Service.prototype, Symbol.toStringTag, { value: `Intl.${name}` });
    Object.defineProperty(Service, "name", { value: name });
    Service.supportedLocalesOf = (/** @type {unknown} */ locales) =>
      natives.locales(stringify([locales]), true);
    return Service;
  };

  const Intl = {
    DateTimeFormat: service("DateTimeFormat", {
      format: (key, date) => formatDate(key, date, false),
      formatToParts: (key, date) => formatDate(key, date, true),
      formatRange: unsupported("formatRange"),
    }),
    NumberFormat: service("NumberFormat", {
      format: (key, value) => natives.formatNumber(key, numeric(value), false),
      formatToParts: (key, value) => natives.formatNumber(key, numeric(value), true),
      formatRange: unsupported("formatRange"),
    }),
    Collator: service("Collator", { compare: natives.compare }),
    RelativeTimeFormat: service("RelativeTimeFormat", {
      format: (key, value, unit) => natives.formatRelative(key, +value, `${unit}`, false),
      formatToParts: (key, value, unit) => {
        const parts = natives.formatRelative(key, +value, `${unit}`, true);
        for (const part of parts) if (part.type !== "literal") part.unit = `${unit}`.replace(/s$/, "");
        return parts;
      },
    }),
    ListFormat: service("ListFormat", {
      format: (key, items) => natives.formatList(key, strings(items), false),
      formatToParts: (key, items) => natives.formatList(key, strings(items), true),
    }),
    PluralRules: service("PluralRules", {
      select: (key, value) => natives.selectPlural(key, +value),
      selectRange: unsupported("selectRange"),
    }),
    getCanonicalLocales: (/** @type {unknown} */ locales) => natives.locales(stringify([locales]), false),
    /** @param {unknown} key */
    supportedValuesOf(key) {
      if (key === "timeZone") return natives.timeZones();
      throw new RangeError('This Intl lists the values of "timeZone" only.');
    },
    [Symbol.toStringTag]: "Intl",
  };

  /** @type {IntlLibrary["localize"]} */
  const localize = (value, method, locales, options) => {
    if (!(value instanceof Date))
      return natives.formatNumber(stringify([locales, options]), numeric(value), false);
    const time = apply(getTime, value, []);
    if (Number.isNaN(time)) return "Invalid Date";
    return formatDate(stringify([locales, options, method]), time, false);
  };

  return { Intl, localize };
};
