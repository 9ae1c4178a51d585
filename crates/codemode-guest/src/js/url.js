// `URL` and `URLSearchParams`.
(/** @type {WebNatives} */ natives) => {
  /** @param {unknown} value */
  const text = (value) => String(value).toWellFormed();

  /**
   * @param {string} query
   * @returns {[string, string][]}
   */
  const parseQuery = (query) =>
    query
      .replace(/^\?/, "")
      .split("&")
      .filter(Boolean)
      .map((pair) => {
        const [name, ...value] = pair.split("=");
        return [natives.formDecode(name), natives.formDecode(value.join("="))];
      });

  /**
   * Reads a URL's query into its parameters, which then report their changes.
   * @type {(parameters: URLSearchParams, query: string, changed: () => void) => void}
   */
  let tie;

  class URLSearchParams {
    /** @type {[string, string][]} */
    #pairs;
    #changed = () => {};

    static {
      tie = (parameters, query, changed) => {
        parameters.#pairs = parseQuery(query);
        parameters.#changed = changed;
      };
    }

    /** @param {string | Iterable<unknown[]> | Record<string, unknown> | null} init */
    constructor(init = "") {
      if (typeof init !== "object" || init === null) this.#pairs = parseQuery(text(init ?? ""));
      else {
        const pairs =
          Symbol.iterator in init
            ? [.../** @type {Iterable<unknown[]>} */ (init)]
            : Object.entries(init);
        this.#pairs = pairs.map(([name, value]) => [text(name), text(value)]);
      }
    }

    /** @param {[string, string][]} pairs */
    #replace(pairs) {
      this.#pairs = pairs;
      this.#changed();
    }

    /** @param {unknown} name @param {unknown} [value] */
    #matcher(name, value) {
      const [key, wanted] = [text(name), value === undefined ? undefined : text(value)];
      return (/** @type {[string, string]} */ pair) =>
        pair[0] === key && (wanted ?? pair[1]) === pair[1];
    }

    get size() {
      return this.#pairs.length;
    }
    /** @param {string} name */
    get(name) {
      return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
    }
    /** @param {string} name */
    getAll(name) {
      return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
    }
    /** @param {string} name @param {string} [value] */
    has(name, value) {
      return this.#pairs.some(this.#matcher(name, value));
    }

    /** @param {string} name @param {string} value */
    append(name, value) {
      this.#pairs.push([text(name), text(value)]);
      this.#changed();
    }

    /** @param {string} name @param {string} [value] */
    delete(name, value) {
      const matches = this.#matcher(name, value);
      this.#replace(this.#pairs.filter((pair) => !matches(pair)));
    }

    /** @param {string} name @param {string} value */
    set(name, value) {
      const matches = this.#matcher(name);
      const first = this.#pairs.find(matches);
      if (!first) return this.append(name, value);
      first[1] = text(value);
      this.#replace(this.#pairs.filter((pair) => pair === first || !matches(pair)));
    }

    sort() {
      this.#replace(this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b)));
    }
    /**
     * @param {(value: string, name: string, parameters: this) => void} visit
     * @param {unknown} [self]
     */
    forEach(visit, self) {
      for (const [name, value] of this.#pairs) visit.call(self, value, name, this);
    }
    entries() {
      return this.#pairs.map((pair) => [...pair]).values();
    }
    keys() {
      return this.#pairs.map((pair) => pair[0]).values();
    }
    values() {
      return this.#pairs.map((pair) => pair[1]).values();
    }
    [Symbol.iterator]() {
      return this.entries();
    }
    toString() {
      return this.#pairs.map((pair) => pair.map(natives.formEncode).join("=")).join("&");
    }
    toJSON() {
      return this.toString();
    }
  }

  /** @param {unknown} input @param {unknown} base */
  const parseUrl = (input, base) =>
    natives.parseUrl(text(input), base === undefined ? base : text(base));

  /** @param {UrlParts | undefined} parts @param {unknown} input */
  const valid = (parts, input) => {
    if (!parts) throw new TypeError(`Invalid URL: ${text(input).slice(0, 200)}`);
    return parts;
  };

  class URL {
    #parts;
    #parameters = new URLSearchParams();
    /** The parameters have changed since the parts were made. */
    #stale = false;

    static {
      const parts =
        "href origin protocol username password host hostname port pathname search hash";
      for (const part of parts.split(" ")) {
        Object.defineProperty(this.prototype, part, {
          enumerable: true,
          /** @this {URL} */
          get() {
            return this.#fresh()[part];
          },
          /** @this {URL} @param {unknown} value */
          set(value) {
            this.#parts = this.#tied(
              valid(natives.changeUrl(this.#fresh().href, part, text(value)), value),
            );
          },
        });
      }
    }

    /** @param {unknown} input @param {unknown} [base] */
    constructor(input, base) {
      this.#parts = this.#tied(valid(parseUrl(input, base), input));
    }
    /** @param {unknown} input @param {unknown} [base] */
    static canParse(input, base) {
      return Boolean(parseUrl(input, base));
    }
    /** @param {unknown} input @param {unknown} [base] */
    static parse(input, base) {
      return URL.canParse(input, base) ? new URL(input, base) : null;
    }

    /** @param {UrlParts} parts */
    #tied(parts) {
      tie(this.#parameters, parts.search, () => {
        this.#stale = true;
      });
      return parts;
    }

    #fresh() {
      if (this.#stale)
        this.#parts = valid(
          natives.changeUrl(this.#parts.href, "search", `${this.#parameters}`),
          "",
        );
      this.#stale = false;
      return this.#parts;
    }

    get searchParams() {
      return this.#parameters;
    }
    toString() {
      return this.#fresh().href;
    }
    toJSON() {
      return this.toString();
    }
  }

  return { URL: Object.freeze(URL), URLSearchParams: Object.freeze(URLSearchParams) };
};
