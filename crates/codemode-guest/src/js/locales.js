// The methods that take a locale. The engine's own ignore it, and give a wrong text that looks right.
(/** @type {Host} */ host, /** @type {Natives} */ natives) => {
  const {
    Object: { defineProperty },
    Reflect: { apply },
    TypeError,
  } = globalThis;

  /** @param {object} prototype @param {string} name @param {Function} value */
  const replace = (prototype, name, value) => {
    defineProperty(value, "name", { value: name });
    defineProperty(prototype, name, { value, writable: true, configurable: true });
  };

  /** @type {IntlLibrary | undefined} */
  let library;
  const loaded = () => (library ??= /** @type {IntlLibrary} */ (natives.load("intl")));

  /** @type {[any, string][]} */
  const methods = [
    [Number.prototype, "toLocaleString"],
    [BigInt.prototype, "toLocaleString"],
    [Date.prototype, "toLocaleString"],
    [Date.prototype, "toLocaleDateString"],
    [Date.prototype, "toLocaleTimeString"],
  ];
  for (const [prototype, name] of methods) {
    const engines = prototype[name];
    /** @this {unknown} @param {unknown} locales @param {unknown} options */
    const method = function (locales, options) {
      if (natives.localeCompare) return loaded().localize(this, name, locales, options);
      if (locales === undefined && options === undefined) return apply(engines, this, []);
      throw new TypeError(`This build has no Intl, so ${name} takes no locale and no options.`);
    };
    replace(prototype, name, method);
  }

  /** @this {any[]} @param {unknown} locales @param {unknown} options */
  const ofItems = function (locales, options) {
    return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join();
  };
  replace(Array.prototype, "toLocaleString", ofItems);
  replace(Object.getPrototypeOf(Uint8Array.prototype), "toLocaleString", ofItems);

  if (natives.localeCompare) {
    replace(String.prototype, "localeCompare", natives.localeCompare);
    host.offer("Intl", () => loaded().Intl);
  }
  for (const [name, isUpper] of Object.entries({ toLocaleUpperCase: true, toLocaleLowerCase: false })) {
    /** @this {unknown} @param {unknown} locales */
    const method = function (locales) {
      if (natives.changeCase) return natives.changeCase(JSON.stringify([locales]), `${this}`, isUpper);
      return isUpper ? `${this}`.toUpperCase() : `${this}`.toLowerCase();
    };
    replace(String.prototype, name, method);
  }
};
