// `TextEncoder` and `TextDecoder`.
(/** @type {WebNatives} */ natives) => {
  class TextEncoder {
    get encoding() {
      return "utf-8";
    }
    encode(input = "") {
      return natives.utf8Encode(String(input));
    }

    /** @param {string} input @param {Uint8Array} into */
    encodeInto(input, into) {
      const bytes = natives
        .utf8Encode(String(input).slice(0, into.length + 1))
        .subarray(0, into.length);
      const fitting = bytes.subarray(0, bytes.length - unfinished(bytes));
      into.set(fitting);
      return { read: natives.utf8Decode(fitting, false)?.length, written: fitting.length };
    }
  }

  class TextDecoder {
    #held = new Uint8Array();
    #started = false;

    /** @param {{ fatal?: boolean, ignoreBOM?: boolean }} options */
    constructor(label = "utf-8", options = {}) {
      if (!/^\s*utf-?8\s*$/i.test(label))
        throw new RangeError(`Only UTF-8 can be decoded, not ${label}`);
      this.encoding = "utf-8";
      this.fatal = Boolean(options.fatal);
      this.ignoreBOM = Boolean(options.ignoreBOM);
    }

    /** @param {ArrayBuffer | ArrayBufferView} input */
    decode(input = new ArrayBuffer(0), { stream = false } = {}) {
      let bytes = ArrayBuffer.isView(input)
        ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
        : new Uint8Array(input);
      if (this.#held.length) {
        const joined = new Uint8Array(this.#held.length + bytes.length);
        joined.set(this.#held);
        joined.set(bytes, this.#held.length);
        bytes = joined;
      }
      const whole = bytes.length - (stream ? unfinished(bytes) : 0);
      this.#held = bytes.slice(whole);
      const decoded = natives.utf8Decode(bytes.subarray(0, whole), this.fatal);
      if (decoded === undefined) throw new TypeError("The bytes are not UTF-8");
      const keepsMark = this.ignoreBOM || this.#started;
      this.#started = stream && (this.#started || whole > 0);
      return keepsMark || decoded[0] !== "\uFEFF" ? decoded : decoded.slice(1);
    }
  }

  /**
   * How many bytes at the end begin a character that they do not finish.
   * @param {Uint8Array} bytes
   */
  const unfinished = (bytes) => {
    for (let back = 1; back <= Math.min(3, bytes.length); back++) {
      const leadingOnes = Math.clz32(~(bytes[bytes.length - back] << 24));
      if (leadingOnes !== 1) return leadingOnes > back ? back : 0;
    }
    return 0;
  };

  return { TextEncoder: Object.freeze(TextEncoder), TextDecoder: Object.freeze(TextDecoder) };
};
