// The guest's view of tools. It holds no catalog: each name is asked of the host when it is first used.
// Nothing here is a guard, since the host checks every request. Built-ins are captured only so that a guest
// which replaces one still has working globals.
(/** @type {Host} */ host) => {
  const { call, ask, define, parse } = host;
  const { Error, Proxy, String, TypeError, Array: { isArray } } = globalThis;
  const { assign, create, defineProperty, entries, freeze, hasOwn, keys, values } = Object;
  // oxlint-disable-next-line no-eval -- it is how an extension's own script runs
  const evaluate = eval;

  /**
   * The paths, joined by newlines, that are known to exist.
   * @type {Record<string, boolean>}
   */
  const known = create(null);
  const refuse = () => false;

  /**
   * A read-only object whose members the host names.
   * @param {string[]} path
   * @param {string} prefix The path, joined.
   * @param {Record<string, unknown>} fixed Members that are always there.
   * @param {(name: string) => unknown} make
   * @param {boolean} [listed] The fixed members count among its keys.
   */
  const lazy = (path, prefix, fixed, make, listed) => {
    /** @type {Record<string | symbol, unknown>} */
    const made = assign(create(null), fixed);
    /** @param {string | symbol} name */
    const member = (name) => {
      if (made[name] !== undefined || typeof name !== "string") return made[name];
      if (known[prefix + name] || ask("has", [...path, name])) return (made[name] = make(name));
      return undefined;
    };
    return new Proxy({}, {
      get: (target, name) => member(name) ?? /** @type {any} */ (target)[name],
      has: (_, name) => member(name) !== undefined,
      ownKeys: () => {
        const names = ask("keys", path);
        for (const name of names) known[prefix + name] = true;
        return listed ? [...keys(fixed), ...names] : names;
      },
      getOwnPropertyDescriptor: (_, name) => (member(name) ? { value: member(name), enumerable: true, configurable: true } : undefined),
      set: refuse, defineProperty: refuse, deleteProperty: refuse, setPrototypeOf: refuse, preventExtensions: refuse,
    });
  };

  /**
   * Takes an id, or the entry or saved result that has it.
   * @param {any} given
   */
  const idOf = (given) => String(given?.id ?? given);

  /** @param {string} root */
  const search = (root) => async (/** @type {unknown} */ query, /** @type {any} */ options) => {
    const given = typeof query === "object" && query !== null ? /** @type {any} */ (query) : { query, limit: options?.limit ?? options };
    return ask("search", [root], { query: String(given.query ?? ""), limit: typeof given.limit === "object" ? undefined : +given.limit });
  };

  define("tools", lazy(["tools"], "tools\n", {
    search: search("tools"),
    describe: async (/** @type {unknown} */ id) => ask("describe", [idOf(id)]),
    call: (/** @type {unknown} */ id, /** @type {unknown} */ input) => call("call", [idOf(id)], input),
    callValue: (/** @type {unknown} */ id, /** @type {unknown} */ input) => call("callValue", [idOf(id)], input),
  }, (name) => (/** @type {unknown} */ input) => call("callValue", ["tools", name], input), true));

  /** @type {readonly unknown[] | undefined} */
  let allTools;
  defineProperty(globalThis, "ALL_TOOLS", { get: () => (allTools ??= deepFreeze(ask("all", null))), enumerable: true });

  /** @type {PropertyDescriptor} */
  const valueOfResult = assign(create(null), {
    /** @this {{ content: { text?: unknown }[], structuredContent?: unknown, isError?: boolean }} */
    get() {
      if (!this.isError && this.structuredContent !== undefined) return this.structuredContent;
      const text = this.content.map((block) => block?.text).filter((part) => typeof part === "string").join("\n");
      if (this.isError) throw new Error(text || "The tool reported an error.");
      try {
        return parse(text);
      } catch {
        return text;
      }
    },
  });

  /** @param {string} server */
  const makeServer = (server) => {
    /** @param {string[]} target */
    const route = (...target) => (/** @type {unknown} */ input) => call("mcp", target, input);
    /** @param {string} name */
    const tool = (name) => async (/** @type {unknown} */ input, /** @type {unknown} */ second) => {
      if (second !== undefined && typeof second !== "number") throw new TypeError(`MCP.${server}.${name} takes one object`);
      return defineProperty(await call("mcp", [server, name], input), "value", valueOfResult);
    };
    /**
     * A tool may be called `resources` or `prompts` too, and then it is both.
     * @param {string} name
     * @param {string} verb
     */
    const group = (name, verb) => freeze(assign(tool(name), { list: route(server, name, "list"), [verb]: route(server, name, verb) }));
    return lazy(["MCP", server], `MCP\n${server}\n`, {
      $api: async (/** @type {any} */ name, /** @type {any} */ options) =>
        ask("api", typeof name === "string" ? [server, name] : [server], Boolean((options ?? name)?.schema)),
      resources: group("resources", "read"),
      prompts: group("prompts", "get"),
    }, tool);
  };
  define("MCP", lazy(["MCP"], "MCP\n", { $search: search("MCP"), $api: async () => ask("api", null) }, makeServer));

  define("API", freeze({
    list: async (prefix = "") => ask("files", [String(prefix ?? "")]),
    read: async (/** @type {unknown} */ path) => ask("read", [String(path)]),
  }));
  define("results", freeze({
    save: async (/** @type {unknown} */ value) => ask("save", null, value),
    load: async (/** @type {unknown} */ id) => ask("load", [idOf(id)]),
    delete: async (/** @type {unknown} */ id) => ask("delete", [idOf(id)]),
  }));

  /**
   * @template T
   * @param {T} value
   * @returns {T}
   */
  const deepFreeze = (value) => {
    if (typeof value === "object" && value !== null) values(value).forEach(deepFreeze);
    return freeze(value);
  };

  /**
   * Puts a function in place of each marker in a scope.
   * @param {string} id
   * @param {any} scope
   * @returns {unknown}
   */
  const bind = (id, scope) => {
    if (typeof scope !== "object" || scope === null || isArray(scope)) return deepFreeze(scope);
    if (hasOwn(scope, "")) return (/** @type {unknown[]} */ ...given) => call("namespace", [id, scope[""]], given);
    for (const key of keys(scope)) scope[key] = bind(id, scope[key]);
    return freeze(scope);
  };

  let namespaces = freeze({});
  defineProperty(globalThis, "namespaces", { get: () => namespaces, enumerable: true });

  return (/** @type {{ known: string[], scopes?: Record<string, [string, unknown]>, extensions?: string[] }} */ setup) => {
    for (let index = 0; index < setup.known.length; index++) known[setup.known[index]] = true;
    if (setup.scopes) {
      const bound = create(null);
      for (const [name, [id, scope]] of entries(setup.scopes)) define(name, (bound[name] = bind(id, scope)));
      namespaces = freeze(bound);
    }
    setup.extensions?.forEach((source, index) => {
      const request = (/** @type {string} */ name, /** @type {unknown} */ input) => call("extension", [`${index}`, name], input);
      evaluate(source)({ define, request });
    });
  };
};
