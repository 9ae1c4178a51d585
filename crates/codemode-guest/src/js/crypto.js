// `crypto`: random values and hashes.
(/** @type {CryptoNatives} */ natives) => {
  const MAX_RANDOM_BYTES = 65536;

  /** @param {ArrayBufferView} view */
  const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

  const randomUUID = () => {
    const bytes = natives.randomBytes(16);
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  };

  /** @param {any} array */
  const getRandomValues = (array) => {
    if (!ArrayBuffer.isView(array) || !/Int|Uint/.test(/** @type {any} */ (array)[Symbol.toStringTag]))
      throw new DOMException("getRandomValues takes an array of integers.", "TypeMismatchError");
    if (array.byteLength > MAX_RANDOM_BYTES)
      throw new DOMException(`Ask for at most ${MAX_RANDOM_BYTES} bytes.`, "QuotaExceededError");
    bytesOf(array).set(natives.randomBytes(array.byteLength));
    return array;
  };

  /** @param {any} algorithm @param {unknown} data */
  const digest = async (algorithm, data) => {
    if (!ArrayBuffer.isView(data) && !(data instanceof ArrayBuffer))
      throw new TypeError("digest takes bytes, such as `new TextEncoder().encode(text)`.");
    const bytes = ArrayBuffer.isView(data) ? bytesOf(data) : new Uint8Array(data);
    const hash = natives.digest(String(algorithm?.name ?? algorithm).toUpperCase(), bytes);
    if (hash) return hash.buffer;
    throw new DOMException("Use SHA-1, SHA-256, SHA-384 or SHA-512.", "NotSupportedError");
  };

  return { crypto: Object.freeze({ randomUUID, getRandomValues, subtle: Object.freeze({ digest }) }) };
};
