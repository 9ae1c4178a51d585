// The guest's view of tools. It holds no catalog: each name is asked of the host when it is first
// used. `requests.rs` declares each `call` and `ask`.
//
// Nothing here is a guard, since the host checks every request. Built-ins are captured only so that
// a guest which replaces one still has working globals.
(/** @type {Host} */ host) => {
  const { call, ask, define, offer, parse, sourceOf, compileScript } = host;
  const { Error, Proxy, String, TypeError } = globalThis;
  const { isArray } = Array;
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
   * @param {string} prefix What its members' keys in `known` start with.
   * @param {Record<string, unknown>} fixed Members that are always there.
   * @param {object} members The others.
   * @param {(name: string) => boolean} members.has
   * @param {() => string[]} members.list
   * @param {(name: string) => unknown} members.make
   * @param {boolean} [listsFixed] The fixed members count among its keys.
   */
  const lazy = (prefix, fixed, { has, list, make }, listsFixed) => {
    /** @type {Record<string | symbol, unknown>} */
    const made = assign(create(null), fixed);
    /** @param {string | symbol} name */
    const member = (name) => {
      if (made[name] !== undefined || typeof name !== "string") return made[name];
      if (known[prefix + name] || has(name)) return (made[name] = make(name));
      return undefined;
    };
    return new Proxy(
      {},
      {
        get: (target, name) => member(name) ?? /** @type {any} */ (target)[name],
        has: (_, name) => member(name) !== undefined,
        ownKeys: () => {
          const names = list();
          for (const name of names) known[prefix + name] = true;
          return listsFixed ? [...keys(fixed), ...names] : names;
        },
        getOwnPropertyDescriptor: (_, name) => {
          const value = member(name);
          return value ? { value, enumerable: true, configurable: true } : undefined;
        },
        set: refuse,
        defineProperty: refuse,
        deleteProperty: refuse,
        setPrototypeOf: refuse,
        preventExtensions: refuse,
      },
    );
  };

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
   * Takes an id, or the entry or saved result that has it.
   * @param {any} given
   */
  const idOf = (given) => String(given?.id ?? given);

  /**
   * A search takes `(query, limit)`, `(query, { limit })` or `({ query, limit })`.
   * @param {string} method
   */
  const search = (method) => async (/** @type {any} */ query, /** @type {any} */ options) => {
    const isObject = typeof query === "object" && query !== null;
    const given = isObject ? query : { query, limit: options?.limit ?? options };
    const limit = typeof given.limit === "object" ? undefined : +given.limit;
    return ask(method, null, { query: String(given.query ?? ""), limit });
  };

  /** @param {string} method */
  const callById = (method) => (/** @type {unknown} */ id, /** @type {unknown} */ input) =>
    call(method, [idOf(id)], input);

  const tools = lazy(
    "tools\n",
    {
      search: search("searchTools"),
      describe: async (/** @type {unknown} */ id) => ask("describe", [idOf(id)]),
      call: callById("call"),
      callValue: callById("callValue"),
    },
    {
      has: (name) => ask("hasShortcut", [name]),
      list: () => ask("shortcuts", null),
      make: (name) => (/** @type {unknown} */ input) => call("shortcut", [name], input),
    },
    true,
  );
  define("tools", tools);

  /** @type {readonly unknown[] | undefined} */
  let allTools;
  defineProperty(globalThis, "ALL_TOOLS", {
    get: () => (allTools ??= deepFreeze(ask("allTools", null))),
    enumerable: true,
  });

  /** @param {string} text */
  const parsedOrSame = (text) => {
    try {
      return parse(text);
    } catch {
      return text;
    }
  };

  /**
   * Some servers send a list as one block for each of its objects. `shape/mod.rs` reads them alike.
   * @param {string[]} texts
   */
  const valueOfTexts = (texts) => {
    if (texts.length > 1) {
      const rows = texts.map(parsedOrSame);
      if (rows.every((row) => typeof row === "object" && row && !isArray(row))) return rows;
    }
    return parsedOrSame(texts.join("\n"));
  };

  /** @type {PropertyDescriptor} */
  const valueOfResult = assign(create(null), {
    /** @this {{ content: any[], structuredContent?: unknown, isError?: boolean }} */
    get() {
      const { content, structuredContent, isError } = this;
      if (!isError && structuredContent !== undefined) {
        if (content.some((block) => typeof block?.text !== "string")) ask("blocksLeftOut", null);
        return structuredContent;
      }
      const texts = content
        .map((block) => block?.text ?? block?.resource?.text)
        .filter((text) => typeof text === "string");
      if (isError) throw new Error(texts.join("\n") || "The tool reported an error.");
      if (texts.length < content.length) ask("blocksLeftOut", null);
      return valueOfTexts(texts);
    },
  });

  /** @param {string} name */
  const isGroup = (name) => name === "resources" || name === "prompts";

  /** @param {string} source */
  const makeSource = (source) => {
    /** @param {string} name */
    const tool = (name) => async (/** @type {unknown} */ input, /** @type {unknown} */ second) => {
      // `inputs.map(tool)` passes an index too.
      if (second !== undefined && typeof second !== "number") {
        throw new TypeError(`MCP.${source}.${name} takes one object`);
      }
      const result = await call("sourceTool", [source, name], input);
      return defineProperty(result, "value", valueOfResult);
    };
    /**
     * @param {string} group
     * @param {string} verb
     */
    const method = (group, verb) => (/** @type {unknown} */ input) =>
      call("sourceMethod", [source, group, verb], input);
    /**
     * A tool may be called `resources` or `prompts` too, and then it is both.
     * @param {string} name
     */
    const member = (name) => {
      if (!isGroup(name)) return tool(name);
      const list = method(name, "list");
      const methods =
        name === "prompts"
          ? { list, get: method(name, "get") }
          : { list, templates: method(name, "templates/list"), read: method(name, "read") };
      return freeze(assign(tool(name), methods));
    };
    const $api = async (/** @type {any} */ name, /** @type {any} */ options) => {
      const wantsSchemas = Boolean((options ?? name)?.schema);
      return typeof name === "string"
        ? ask("toolApi", [source, name], wantsSchemas)
        : ask("sourceApi", [source], wantsSchemas);
    };
    return lazy(
      `MCP\n${source}\n`,
      { $api },
      {
        has: (name) => isGroup(name) || ask("hasSourceTool", [source, name]),
        list: () => ask("sourceTools", [source]),
        make: member,
      },
    );
  };
  const sources = lazy(
    "MCP\n",
    { $search: search("searchSources"), $api: async () => ask("overview", null) },
    { has: (name) => ask("hasSource", [name]), list: () => ask("sources", null), make: makeSource },
  );
  define("MCP", sources);

  const files = {
    list: async (prefix = "") => ask("listFiles", [String(prefix ?? "")]),
    read: async (/** @type {unknown} */ path) => ask("readFile", [String(path)]),
  };
  define("API", freeze(files));

  const results = {
    save: async (/** @type {unknown} */ value) => {
      if (typeof value !== "function") return ask("save", null, value);
      throw new TypeError("results.save keeps JSON. Keep a function with scripts.save(name, fn).");
    },
    load: async (/** @type {unknown} */ id) => ask("load", [idOf(id)]),
    delete: async (/** @type {unknown} */ id) => ask("delete", [idOf(id)]),
  };
  define("results", freeze(results));

  offer("scripts", () => {
    /**
     * A script's file runs once in each cell that calls it.
     * @type {Record<string, Promise<Function> | undefined>}
     */
    const loaded = create(null);
    /** @param {string} name */
    const load = async (name) => {
      const { source, isTypeScript } = ask("script", [name]);
      const exported = await compileScript(`scripts.${name}`, source, isTypeScript)();
      if (typeof exported === "function") return exported;
      throw new TypeError(`The default export of scripts.${name} is no function. Tell the user.`);
    };
    const save = async (/** @type {unknown} */ name, /** @type {unknown} */ given) => {
      if (typeof name !== "string" || typeof given !== "function")
        throw new TypeError("scripts.save takes a name and then a function.");
      ask("saveScript", [name], sourceOf(given));
      loaded[name] = undefined;
    };
    return lazy(
      "scripts\n",
      { save },
      {
        has: (name) => ask("hasScript", [name]),
        list: () => ask("scripts", null),
        make:
          (name) =>
          async (/** @type {unknown[]} */ ...input) =>
            (await (loaded[name] ??= load(name)))(...input),
      },
    );
  });

  /**
   * Puts a function in place of each marker in a scope. A marker is `{ "": path }`.
   * @param {string} id
   * @param {any} scope
   * @returns {unknown}
   */
  const bind = (id, scope) => {
    if (typeof scope !== "object" || scope === null || isArray(scope)) return deepFreeze(scope);
    if (hasOwn(scope, "")) {
      return (/** @type {unknown[]} */ ...given) => call("namespace", [id, scope[""]], given);
    }
    for (const key of keys(scope)) scope[key] = bind(id, scope[key]);
    return freeze(scope);
  };

  let namespaces = freeze({});
  defineProperty(globalThis, "namespaces", { get: () => namespaces, enumerable: true });

  /**
   * What `setup.rs` says before each cell.
   * @typedef {object} Setup
   * @property {string[]} known
   * @property {Record<string, [string, unknown]>} [scopes]
   * @property {string[]} [extensions]
   */
  return (/** @type {Setup} */ setup) => {
    for (let index = 0; index < setup.known.length; index++) known[setup.known[index]] = true;
    if (setup.scopes) {
      const bound = create(null);
      for (const [name, [id, scope]] of entries(setup.scopes)) {
        bound[name] = bind(id, scope);
        define(name, bound[name]);
      }
      namespaces = freeze(bound);
    }
    setup.extensions?.forEach((script, index) => {
      const request = (/** @type {string} */ name, /** @type {unknown} */ input) =>
        call("extension", [`${index}`, name], input);
      evaluate(script)({ define, request });
    });
  };
};
