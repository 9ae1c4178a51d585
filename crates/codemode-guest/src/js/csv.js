// `CSV`: tables of text, in and out.
(/** @type {CsvNatives} */ natives) => {
  /** @typedef {{ delimiter?: unknown, header?: unknown }} Options */

  /** Other libraries' options, which when true ask for what is done anyway. */
  const ALWAYS_ON = ["bom", "columns", "headers", "skipEmptyLines", "skip_empty_lines"];
  const FORMULA = /^\s*[=+\-@]|^[\t\r]/;
  const NEGATIVE_NUMBER = /^-\d*[.,]?\d+(e[+-]?\d+)?$/i;

  /** @param {Options | undefined} options */
  const delimiterOf = (options) => {
    const { delimiter = ",", header: _, ...others } = options ?? {};
    const isKnown = Object.entries(others).every(([key, on]) => on === true && ALWAYS_ON.includes(key));
    if (isKnown && typeof delimiter === "string" && /^[\t !#-~]$/.test(delimiter)) return delimiter;
    throw new TypeError('CSV takes two options: { delimiter: ";" }, one ASCII character, and { header: false }.');
  };

  /** @param {string[]} fields */
  const isEmpty = (fields) => fields.every((field) => field === "");

  /**
   * A name that stands twice gets a number, so that no column is lost.
   * @param {string[]} names
   */
  const distinct = (names) => {
    const taken = new Set(names);
    /** @type {Map<string, number>} */
    const lastNumbers = new Map();
    return names.map((name) => {
      let number = lastNumbers.get(name);
      if (number === undefined) {
        lastNumbers.set(name, 1);
        return name;
      }
      do number++;
      while (taken.has(`${name}_${number}`));
      lastNumbers.set(name, number);
      return `${name}_${number}`;
    });
  };

  /** @param {unknown} text @param {Options} [options] */
  const parse = (text, options) => {
    if (typeof text !== "string") throw new TypeError(`CSV.parse takes a string, not ${typeof text}.`);
    const all = natives.records(text, delimiterOf(options).charCodeAt(0));
    const records = all.filter((fields) => !isEmpty(fields) && fields.join().trim() !== "");
    if (options?.header === false) return records;

    // A title above the table then shows, as a header that is too short.
    const header = (records.shift() ?? []).map((name) => name.trim());
    const names = distinct(header.slice(0, header.findLastIndex(Boolean) + 1));
    const other = options?.delimiter === undefined && /[;\t]/.exec(names.join());
    if (other && (names.length === 1 || records[0]?.join().includes(other[0]))) {
      const delimiter = JSON.stringify(other[0]);
      throw new SyntaxError(`The CSV seems to be split by ${delimiter}. Pass { delimiter: ${delimiter} }.`);
    }
    return records.map((fields, row) => {
      if (!isEmpty(fields.slice(names.length))) {
        throw new SyntaxError(
          `Row ${row + 2} of the CSV has ${fields.length} fields, and its header ${names.length}. ` +
            "With { header: false } each row is an array.",
        );
      }
      return Object.fromEntries(names.map((name, column) => [name, fields[column] ?? ""]));
    });
  };

  /** @param {unknown} value */
  const textOf = (value) => {
    if (value === null || value === undefined) return "";
    if (value instanceof Date) return value.toISOString();
    if (typeof value === "object") return JSON.stringify(value);
    if (typeof value !== "string") return String(value);
    return FORMULA.test(value) && !NEGATIVE_NUMBER.test(value) ? `'${value}` : value;
  };

  /** @param {any} rows @param {Options} [options] */
  const stringify = (rows, options) => {
    if (!Array.isArray(rows) || rows.some((row) => typeof row !== "object" || row === null))
      throw new TypeError("CSV.stringify takes an array of objects, or of arrays.");
    const delimiter = delimiterOf(options);
    let records = rows;
    if (!rows.every(Array.isArray)) {
      const names = [...new Set(rows.flatMap(Object.keys))];
      records = rows.map((row) => names.map((name) => (Object.hasOwn(row, name) ? row[name] : "")));
      if (options?.header !== false) records.unshift(names);
    }
    // Another program may split at any of the usual delimiters, and find a formula behind one.
    /** @param {string} text */
    const quoted = (text) =>
      /["\r\n,;\t]/.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
    return records.map((fields) => `${fields.map(textOf).map(quoted).join(delimiter)}\n`).join("");
  };

  return Object.freeze({ parse, stringify });
};
