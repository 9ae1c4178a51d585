// The engine's `match` reads all eight flags of a pattern to learn one, which takes a sixth of the
// time of scanning lines of text.
() => {
  const { apply } = Reflect;
  const { prototype } = RegExp;
  const inGeneral = prototype[Symbol.match];
  const quicker = {
    /**
     * @this {RegExp}
     * @param {string} text
     */
    [Symbol.match](text) {
      const isOneMatch =
        typeof text === "string" && this?.constructor === RegExp && this.global === false;
      return isOneMatch ? this.exec(text) : apply(inGeneral, this, [text]);
    },
  };
  prototype[Symbol.match] = quicker[Symbol.match];
};
