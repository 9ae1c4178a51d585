// Node's `Buffer`, as far as it turns text into bytes and back.
(/** @type {WebNatives} */ natives) => {
  /**
   * @typedef {object} Codec
   * @property {(text: string) => Uint8Array} encode
   * @property {(bytes: Uint8Array) => string} decode
   */

  /** @param {Uint8Array | Uint16Array} units */
  const textOfUnits = (units) => {
    let text = "";
    // A call takes only so many arguments.
    for (let at = 0; at < units.length; at += 8192)
      text += Reflect.apply(String.fromCharCode, null, units.subarray(at, at + 8192));
    return text;
  };

  /**
   * @template {Uint8Array | Uint16Array} T
   * @param {string} text
   * @param {T} units
   */
  const withUnitsOf = (text, units) => {
    for (let at = 0; at < text.length; at++) units[at] = text.charCodeAt(at);
    return units;
  };

  /**
   * As in Node, it takes either alphabet, skips what is in neither, and ends at any padding.
   * @param {string} text
   */
  const fromBase64 = (text) => {
    const [unpadded] = text.split("=", 1);
    const digits = unpadded.replaceAll("-", "+").replaceAll("_", "/").replace(/[^\w+/]+/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  };

  /** @param {string} text */
  const fromHex = (text) => {
    const end = text.search(/[^\da-f]|$/i);
    return Uint8Array.fromHex(text.slice(0, end - (end % 2)));
  };

  /** @type {Codec} */
  const utf8 = {
    encode: natives.utf8Encode,
    decode: (bytes) => natives.utf8Decode(bytes, false) ?? "",
  };
  /** @type {Codec} */
  const utf16 = {
    encode: (text) => new Uint8Array(withUnitsOf(text, new Uint16Array(text.length)).buffer),
    decode: (bytes) => textOfUnits(new Uint16Array(bytes.slice().buffer, 0, bytes.length >> 1)),
  };
  /** @type {Codec} */
  const latin1 = {
    encode: (text) => withUnitsOf(text, new Uint8Array(text.length)),
    decode: textOfUnits,
  };
  /** @type {Map<string, Codec>} */
  const codecs = new Map(
    Object.entries({
      utf8,
      "utf-8": utf8,
      utf16le: utf16,
      "utf-16le": utf16,
      ucs2: utf16,
      "ucs-2": utf16,
      latin1,
      binary: latin1,
      ascii: {
        encode: latin1.encode,
        decode: (/** @type {Uint8Array} */ bytes) => textOfUnits(bytes.map((byte) => byte & 0x7f)),
      },
      hex: { encode: fromHex, decode: (/** @type {Uint8Array} */ bytes) => bytes.toHex() },
      base64: { encode: fromBase64, decode: (/** @type {Uint8Array} */ bytes) => bytes.toBase64() },
      base64url: {
        encode: fromBase64,
        decode: (/** @type {Uint8Array} */ bytes) =>
          bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
      },
    }),
  );

  /** @param {unknown} encoding */
  const codecOf = (encoding) => {
    const codec = codecs.get(String(encoding || "utf8").toLowerCase());
    if (!codec) throw new TypeError(`Unknown encoding: ${encoding}`);
    return codec;
  };

  /** @param {Uint8Array} bytes */
  const plain = (bytes) => new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);

  /**
   * What `fill` and the searches take: a byte, a text or bytes.
   * @param {any} value
   * @param {unknown} encoding
   * @returns {Uint8Array}
   */
  const bytesOf = (value, encoding) => {
    if (typeof value === "string") return codecOf(encoding).encode(value);
    return value instanceof Uint8Array ? value : Uint8Array.of(value);
  };

  /** @param {unknown} bytes */
  const checked = (bytes) => {
    if (bytes instanceof Uint8Array) return bytes;
    throw new TypeError("A Buffer or a Uint8Array is expected.");
  };

  /**
   * @param {"indexOf" | "lastIndexOf"} method
   * @param {Uint8Array} bytes
   * @param {unknown[]} given The value, and then an offset, an encoding or both.
   */
  const search = (method, bytes, [value, ...more]) => {
    const encoding = more.find((it) => typeof it === "string");
    const offset = more.find((it) => typeof it === "number");
    const from = offset !== undefined && offset < 0 ? bytes.length + offset : offset;
    if (typeof value === "number")
      return plain(bytes)[method](value & 0xff, offset ?? (method === "indexOf" ? 0 : -1));
    return textOfUnits(bytes)[method](textOfUnits(bytesOf(value, encoding)), from);
  };

  class Buffer extends Uint8Array {
    /** @param {any} value @param {any} [encodingOrOffset] @param {number} [length] */
    static from(value, encodingOrOffset, length) {
      if (typeof value === "string" || value instanceof String)
        return new Buffer(/** @type {any} */ (bytesOf(String(value), encodingOrOffset)));
      if (value instanceof ArrayBuffer) return new Buffer(value, encodingOrOffset, length);
      const items = value?.type === "Buffer" ? value.data : value;
      if (typeof items === "object" && typeof items?.length === "number") return new Buffer(items);
      throw new TypeError("Buffer.from takes a string, an array of bytes or an ArrayBuffer.");
    }

    /** @param {number} size @param {unknown} [fill] @param {string} [encoding] */
    static alloc(size, fill, encoding) {
      if (typeof size !== "number") throw new TypeError("Buffer.alloc takes a size in bytes.");
      const buffer = new Buffer(size);
      return fill === undefined ? buffer : buffer.fill(fill, encoding);
    }
    /** @param {number} size */
    static allocUnsafe(size) {
      return Buffer.alloc(size);
    }

    /** @param {Uint8Array[]} list @param {number} [length] */
    static concat(list, length = list.reduce((sum, bytes) => sum + checked(bytes).length, 0)) {
      const joined = new Buffer(length);
      let at = 0;
      for (const bytes of list) {
        const fitting = checked(bytes).subarray(0, length - at);
        joined.set(fitting, at);
        at += fitting.length;
      }
      return joined;
    }

    /** @param {any} value @param {string} [encoding] */
    static byteLength(value, encoding) {
      if (typeof value === "string")
        return codecOf(encoding).encode === fromHex ? value.length >>> 1 : bytesOf(value, encoding).length;
      if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return value.byteLength;
      throw new TypeError("Buffer.byteLength takes a string or bytes.");
    }

    /** @param {unknown} value */
    static isBuffer(value) {
      return value instanceof Buffer;
    }
    /** @param {unknown} encoding */
    static isEncoding(encoding) {
      return typeof encoding === "string" && codecs.has(encoding.toLowerCase());
    }

    /** @param {Uint8Array} left @param {Uint8Array} right */
    static compare(left, right) {
      const at = checked(left).findIndex((byte, index) => byte !== checked(right)[index]);
      return Math.sign(at < 0 ? left.length - right.length : left[at] - (right[at] ?? -1));
    }
    /** @param {Uint8Array} other */
    equals(other) {
      return Buffer.compare(this, other) === 0;
    }

    /** @param {string} [encoding] @returns {string} */
    toString(encoding, start = 0, end = this.length) {
      return codecOf(encoding).decode(plain(this).subarray(Math.max(start, 0), Math.max(end, 0)));
    }
    /** @param {any[]} given @returns {string} */
    toLocaleString(...given) {
      return this.toString(...given);
    }
    toJSON() {
      return { type: "Buffer", data: Array.from(this) };
    }

    // A `Uint8Array` has the methods below too, but there they would mean something else.

    /** @param {number} [start] @param {number} [end] */
    slice(start, end) {
      return this.subarray(start, end);
    }

    /** @param {unknown} value @param {unknown[]} more A start, an end and an encoding. */
    fill(value, ...more) {
      const [start, end] = more.filter((it) => typeof it === "number");
      const encoding = more.find((it) => typeof it === "string");
      const pattern = bytesOf(value, encoding);
      if (pattern.length === 0 && value !== "") throw new TypeError("The value to fill with has no bytes.");
      const part = plain(this).subarray(start, end);
      if (pattern.length < 2) part.fill(pattern[0] ?? 0);
      else for (let at = 0; at < part.length; at++) part[at] = pattern[at % pattern.length];
      return this;
    }

    /** @param {unknown[]} given */
    indexOf(...given) {
      return search("indexOf", this, given);
    }
    /** @param {unknown[]} given */
    lastIndexOf(...given) {
      return search("lastIndexOf", this, given);
    }
    /** @param {unknown[]} given */
    includes(...given) {
      return search("indexOf", this, given) >= 0;
    }
  }

  return Buffer;
};
