// The expressions that must give in a cell what they give in Node.js.

export const LOCALES =
  "en-US en-GB en-CA en-AU en-IN de-DE de-CH fr-FR fr-CA es-ES es-MX it-IT pt-BR pt-PT nl-NL sv-SE da-DK nb-NO fi-FI pl-PL cs-CZ ru-RU uk-UA tr-TR ja-JP zh-CN zh-TW ko-KR ar-EG he-IL hi-IN id-ID vi-VN th-TH fa-IR".split(" ");

/** These are tried with the defaults only. */
const MORE_LOCALES =
  "af bg bn ca de-AT el en-IE en-NZ en-SG en-ZA es-AR es-CL es-CO es-US et eu fil fr-BE fr-CH gl hr hu is it-CH kk lt lv mr ms nl-BE ro sk sl sr sw ta te ur zh-HK".split(" ");

const [N, TWO] = ["numeric", "2-digit"];
const each = (name, values, rest = {}) => values.map((value) => ({ [name]: value, ...rest }));
const STYLES = ["full", "long", "medium", "short"];
const WIDTHS = ["long", "short", "narrow"];

const DATES = [
  {},
  ...each("dateStyle", STYLES),
  ...each("timeStyle", STYLES),
  ...STYLES.map((dateStyle) => ({ dateStyle, timeStyle: "short" })),
  ...each("month", [N, TWO, ...WIDTHS]),
  ...each("weekday", WIDTHS),
  ...each("year", [N, TWO]),
  ...each("day", [N, TWO]),
  ...each("month", [N, "short", "long"], { day: N }),
  ...each("month", [N, TWO, "short", "long"], { year: N }),
  ...each("month", ["short", "long"], { year: N, day: N }),
  ...each("month", [TWO, "short"], { year: N, day: TWO }),
  { month: TWO, day: TWO },
  { year: TWO, month: TWO, day: TWO },
  { weekday: "short", month: "short", day: N },
  { weekday: "long", month: "long", day: N },
  { weekday: "short", year: N, month: "short", day: N },
  { weekday: "long", year: N, month: "long", day: N },
  { weekday: "short", year: N, month: N, day: N },
  { era: "short", year: N },
  ...each("hour", [N, TWO]),
  ...each("hour", [N, TWO], { minute: TWO }),
  ...each("hour12", [true, false], { hour: TWO, minute: TWO }),
  ...each("hour12", [true, false], { hour: N, minute: TWO }),
  { hour: N, hour12: false },
  { hour: N, minute: N },
  { hour: TWO, minute: TWO, second: TWO, hourCycle: "h23" },
  { hour: TWO, minute: TWO, second: TWO, fractionalSecondDigits: 3 },
  { minute: TWO },
  { minute: TWO, second: TWO },
  { weekday: "short", hour: TWO, minute: TWO },
  { month: "short", day: N, hour: TWO, minute: TWO },
  { year: N, month: TWO, day: TWO, hour: TWO, minute: TWO, second: TWO, hour12: false },
  { year: N, month: "long", day: N, hour: TWO, minute: TWO },
  { numberingSystem: "latn" },
  { calendar: "gregory" },
];
const ZONES = "UTC America/New_York America/Sao_Paulo Europe/London Europe/Berlin Asia/Kolkata Asia/Tokyo Australia/Sydney +05:45".split(" ");
const ZONE_NAMES = ["short", "long", "shortOffset", "longOffset", "shortGeneric", "longGeneric"];
const MOMENTS = ["2026-03-04T09:05:07.089Z", "2025-07-21T23:30:00Z", "1999-12-31T00:00:00Z"];

const NUMBERS = [
  {},
  ...each("minimumFractionDigits", [0, 2, 5]),
  ...each("maximumFractionDigits", [0, 1]),
  { minimumIntegerDigits: 3 },
  { maximumSignificantDigits: 3 },
  { minimumSignificantDigits: 4 },
  ...each("useGrouping", [true, false, "min2"]),
  ...each("signDisplay", ["always", "exceptZero", "never", "negative"]),
  { style: "percent" },
  { style: "percent", maximumFractionDigits: 1, signDisplay: "always" },
  ...each("currency", ["USD", "EUR", "GBP", "JPY", "CHF", "INR", "KWD"], { style: "currency" }),
  ...each("currencyDisplay", ["code", "name", "narrowSymbol"], { style: "currency", currency: "USD" }),
  { style: "currency", currency: "USD", currencySign: "accounting" },
  { style: "currency", currency: "EUR", maximumFractionDigits: 0, signDisplay: "always" },
  { style: "currency", currency: "USD", notation: "compact" },
  ...each("compactDisplay", ["short", "long"], { notation: "compact" }),
  { notation: "compact", maximumFractionDigits: 1 },
  ...each("numberingSystem", ["latn", "arab"]),
];
const MODES = "ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven".split(" ");
const ROUNDINGS = [
  ...each("roundingMode", MODES, { maximumFractionDigits: 0 }),
  ...each("roundingIncrement", [5, 10, 25, 50], { minimumFractionDigits: 2, maximumFractionDigits: 2 }),
  ...each("roundingPriority", ["morePrecision", "lessPrecision"], { maximumFractionDigits: 1, maximumSignificantDigits: 2 }),
  { minimumFractionDigits: 2, trailingZeroDisplay: "stripIfInteger" },
];
const VALUES = "[0, -0, 1, 0.5, -2.5, 1.005, 0.000123, 1234, -1234.567, 99999.5, 999999, 1234567.891, 2.5e9, 12345678901234567890n, -Infinity]";

const COLLATIONS = [
  {},
  ...each("sensitivity", ["base", "accent", "case"]),
  ...each("caseFirst", ["upper", "lower"]),
  { numeric: true },
  { ignorePunctuation: true },
];
const WORDS = JSON.stringify("a A á Ä å b B c ch Č co-op coop e É f2 f10 h ı I İ i ñ n o Ö ø ß ss v w z Z æ Я ё е あ ア 中 文 가 _x 1".split(" "));
const UNITS = JSON.stringify("second minute hours day week month quarter years".split(" "));

/** @typedef {{ group: string, locale: string, options: any, code: string }} Case */

/** One case for each locale and each set of options. `code` gets both as arguments. */
const grid = (group, locales, optionSets, code) =>
  locales.flatMap((locale) =>
    optionSets.map((options) => ({
      group,
      locale,
      options,
      code: code(`${JSON.stringify(locale)}, ${JSON.stringify(options)}`),
    })),
  );
const single = (group, codes) => codes.map((code) => ({ group, locale: "", options: {}, code }));
const dates = `${JSON.stringify(MOMENTS)}.map((it) => new Date(it))`;
const FEW = ["en-US", "en-GB", "de-DE", "fr-FR", "ja-JP"];
const zoned = ZONES.flatMap((timeZone) => each("timeZoneName", ZONE_NAMES, { timeZone }));
const resolved = (name) => (given) => `({ ...new Intl.${name}(${given}).resolvedOptions(), locale: 0 })`;

/** @type {Case[]} */
export const CASES = [
  ...grid("date", LOCALES, DATES, (given) => `${dates}.map(new Intl.DateTimeFormat(${given}).format)`),
  ...["toLocaleString", "toLocaleDateString", "toLocaleTimeString"].flatMap((method) =>
    grid(method, LOCALES, [{}, { timeZone: "Asia/Kolkata" }, { hour12: false }, { timeZoneName: "short" }], (given) => `${dates}.map((it) => it.${method}(${given}))`),
  ),
  ...grid("toLocaleDateString", MORE_LOCALES, [{}], (given) => `${dates}.map((it) => it.toLocaleDateString(${given}))`),
  ...grid("number", MORE_LOCALES, [{}], (given) => `${VALUES}.map((it) => it.toLocaleString(${given}))`),
  ...grid("date parts", FEW, DATES, (given) => `new Intl.DateTimeFormat(${given}).formatToParts(0)`),
  ...grid("date options", FEW, DATES, resolved("DateTimeFormat")),
  ...grid("zone", [...FEW, "es-ES", "pt-BR", "zh-CN"], zoned, (given) =>
    `${dates}.map((it) => new Intl.DateTimeFormat(${given}).formatToParts(it).at(-1).value)`),
  ...grid("number", LOCALES, NUMBERS, (given) => `${VALUES}.map(new Intl.NumberFormat(${given}).format)`),
  ...grid("rounding", ["en-US"], ROUNDINGS, (given) => `${VALUES}.map((it) => it.toLocaleString(${given}))`),
  ...grid("number parts", FEW, NUMBERS, (given) => `new Intl.NumberFormat(${given}).formatToParts(-1234567.891)`),
  ...grid("number options", ["en-US"], [...NUMBERS, ...ROUNDINGS], resolved("NumberFormat")),
  ...grid("collator", LOCALES, COLLATIONS, (given) => `${WORDS}.sort(new Intl.Collator(${given}).compare).join(" ")`),
  ...grid("localeCompare", FEW, COLLATIONS, (given) => `${WORDS}.sort((a, b) => a.localeCompare(b, ${given})).join(" ")`),
  ...grid("collator options", LOCALES, COLLATIONS, resolved("Collator")),
  ...grid("relative", LOCALES, WIDTHS.flatMap((style) => each("numeric", ["always", "auto"], { style })), (given) =>
    `${UNITS}.flatMap((unit) => [-2, -1, 0, 1, 1.5, 5, 1200].map((it) => new Intl.RelativeTimeFormat(${given}).format(it, unit)))`),
  ...grid("list", LOCALES, WIDTHS.flatMap((style) => each("type", ["conjunction", "disjunction", "unit"], { style })), (given) =>
    `[[], ["a"], ["a", "b"], ["a", "b", "c", "Isabel"]].map((it) => new Intl.ListFormat(${given}).format(it))`),
  ...grid("plural", LOCALES, [{}, { type: "ordinal" }, { minimumFractionDigits: 1 }], (given) =>
    `[0, 1, 2, 3, 4, 5, 11, 12, 21, 22, 23, 101, 1.5, 1e6, -1, NaN].map((it) => new Intl.PluralRules(${given}).select(it))`),
  ...grid("plural options", LOCALES, [{}, { type: "ordinal" }], resolved("PluralRules")),
  ...grid("case", ["en-US", "tr-TR", "de-DE", "lt-LT"], [{}], (given) => `["Iİiıß".toLocaleUpperCase(${given}), "Iİiıß".toLocaleLowerCase(${given})]`),
  ...single("calls", [
    `Intl.DateTimeFormat().resolvedOptions()`,
    `Intl.DateTimeFormat("de").format(0)`,
    `Intl.NumberFormat("de").format("12345678901234567890.5")`,
    `Intl.Collator().compare("a", "B")`,
    `Intl.NumberFormat() instanceof Intl.NumberFormat`,
    `Intl.PluralRules()`,
    `Intl.ListFormat()`,
    `Intl.RelativeTimeFormat()`,
    `new Intl.RelativeTimeFormat("de").resolvedOptions()`,
    `new Intl.RelativeTimeFormat().formatToParts(-1234.5, "days")`,
    `new Intl.RelativeTimeFormat().format(1, "decade")`,
    `new Intl.ListFormat("fr").resolvedOptions()`,
    `new Intl.ListFormat().formatToParts(new Set(["a", "b"]))`,
    `new Intl.ListFormat().format([1])`,
    `new Intl.NumberFormat(["tlh", "de-at"]).resolvedOptions().locale`,
    `new Intl.NumberFormat("tlh").resolvedOptions().locale`,
    `new Intl.NumberFormat("en_US")`,
    `new Intl.NumberFormat("")`,
    `new Intl.NumberFormat("en", { style: "currency" })`,
    `new Intl.NumberFormat("en", { style: "currency", currency: "dollars" })`,
    `new Intl.NumberFormat("en", { style: "currency", currency: "xyz" }).format(5)`,
    `new Intl.NumberFormat("en", { minimumFractionDigits: 3, maximumFractionDigits: 1 })`,
    `new Intl.NumberFormat("en", { maximumFractionDigits: "1", minimumFractionDigits: undefined }).format("1.25")`,
    `[NaN, null, undefined, "x", true].map(new Intl.NumberFormat().format)`,
    `new Intl.NumberFormat("hi-u-nu-deva").format(1234567)`,
    `new Intl.DateTimeFormat("en", { timeZone: "Mars/Olympus" })`,
    `new Intl.DateTimeFormat("en", { timeZone: "us/eastern" }).resolvedOptions().timeZone`,
    `new Intl.DateTimeFormat("en", { dateStyle: "short", hour: "numeric" })`,
    `new Intl.DateTimeFormat("en", { month: "full" })`,
    `new Intl.DateTimeFormat().format(NaN)`,
    `new Intl.DateTimeFormat().format("2026-01-02")`,
    `new Intl.DateTimeFormat("en-u-hc-h23", { timeStyle: "short" }).format(0)`,
    `["EST", "Etc/GMT+5", "GMT", "CET"].map((timeZone) => new Date(0).toLocaleString("en-US", { timeZone }))`,
    `[-8.64e15, -6e13, 8.64e15].map((it) => new Date(it).toLocaleDateString("en-US", { era: "short" }))`,
    `new Date("2126-07-01T12:00:00Z").toLocaleTimeString("en-US", { timeZone: "America/New_York" })`,
    `new Date(0).toLocaleDateString("default", { month: "long" })`,
    `new Date(0).toLocaleDateString([], { hour: "numeric" })`,
    `new Date(0).toLocaleDateString(undefined, { timeStyle: "short" })`,
    `new Date(NaN).toLocaleString()`,
    `[1234.5, new Date(0), null, "a", 5n].toLocaleString("de")`,
    `new Uint16Array([1000, 2]).toLocaleString()`,
    `Intl.getCanonicalLocales(["EN-us", "iw", "en-US"])`,
    `Intl.DateTimeFormat.supportedLocalesOf(["de", "tlh"])`,
    `Intl.supportedValuesOf("timeZone").includes("Europe/Berlin")`,
    `["a".localeCompare(), "1".localeCompare(1), "a".localeCompare("A", undefined, { sensitivity: "base" })]`,
    `["ad", "ä", "af"].sort(new Intl.Collator("de", { usage: "search", sensitivity: "base" }).compare).length`,
  ]),
  ...single("Buffer", [
    ...["utf8", "utf-16le", "ucs2", "latin1", "binary", "ascii", "hex", "base64", "base64url", "utf7"].flatMap((encoding) => [
      `["", "a", "6162z6", "é€😀\\ud800", "YW Jj\\n-_+/=YQ"].map((it) => [...Buffer.from(it, "${encoding}")])`,
      `[[], [97], [0, 255, 200, 97, 251]].map((it) => escape(Buffer.from(it).toString("${encoding}")))`,
      `Buffer.from("abcdef").toString("${encoding}", 1, 5)`,
    ]),
    `[Buffer.alloc(3), Buffer.alloc(5, "ab"), Buffer.alloc(2, 257), Buffer.alloc(3, "ff", "hex")]`,
    `[undefined, 2, 6].map((length) => Buffer.concat([Buffer.from("ab"), Uint8Array.of(1)], length))`,
    `[Buffer.byteLength("é€"), Buffer.byteLength("YWI=", "base64"), Buffer.byteLength(new ArrayBuffer(3))]`,
    `[Buffer.isBuffer(Buffer.from("a").subarray()), Buffer.isBuffer(new Uint8Array()), Buffer.from("") instanceof Uint8Array]`,
    `Buffer.from(JSON.parse(JSON.stringify(Buffer.from("ab")))) + ""`,
    `((it) => [it.indexOf("c"), it.indexOf(98, 2), it.lastIndexOf("b"), it.includes("bc"), it.includes("x")])(Buffer.from("abcb"))`,
    `((it) => (it.slice(1).fill("z"), it.toString()))(Buffer.from("abc"))`,
    `["a", "ab", "b", ""].map((it) => [Buffer.compare(Buffer.from("ab"), Buffer.from(it)), Buffer.from("ab").equals(Buffer.from(it))])`,
    `Buffer.from(Uint16Array.of(258, 3).buffer, 1, 2)`,
    `Buffer.from(5)`,
  ]),
];

/** What Node.js can do and a cell must refuse. */
export const REFUSED = [
  `new Intl.NumberFormat("en", { style: "unit", unit: "meter" })`,
  `new Intl.NumberFormat("en", { notation: "scientific" })`,
  `new Intl.NumberFormat().formatRange(1, 2)`,
  `new Intl.DateTimeFormat().formatRange(0, 1)`,
  `new Intl.DateTimeFormat("en", { calendar: "hebrew" })`,
  `new Intl.DateTimeFormat("en", { hour: "numeric", hourCycle: "h24" })`,
  `new Intl.DateTimeFormat("en", { dayPeriod: "long" })`,
  `new Intl.DateTimeFormat("en", { year: "numeric", day: "numeric" })`,
];
