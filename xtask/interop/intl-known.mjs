// The differences from Node.js that we know of. In none does a number, a date or an order change.
//
// ICU4X 2.4 has the data of CLDR 49, and Node.js 24 that of CLDR 48.

/** @param {string} locales @param {string} locale */
const among = (locales, locale) => locales.split(" ").includes(locale);
/** Whether both sides are the same after this change. */
const apartFrom = (change) => ({ ours, theirs }) => change(ours) === change(theirs);
const isDate = ({ group }) => /^(date|toLocale)/.test(group);
const showsZone = ({ options }) => options.timeZoneName || among("long full", options.timeStyle);

export const KNOWN = [
  {
    reason: "ICU4X gives a foreign currency its symbol where a locale prefers the code",
    covers: ({ options, ours, theirs }) =>
      options.style === "currency" && theirs.includes(options.currency) && !ours.includes(options.currency),
  },
  {
    reason: "ICU4X has separators for Arabic digits only in the locales that use those",
    covers: ({ options, locale }) => options.numberingSystem === "arab" && locale !== "ar-EG",
  },
  {
    reason: "ICU4X has no patterns for money in a compact form or by name, and no grouping for accounts",
    covers: ({ options, locale }) =>
      options.style === "currency" &&
      ((options.notation && among("nl-NL he-IL fa-IR", locale)) ||
        (options.currencyDisplay === "name" && among("cs-CZ tr-TR", locale)) ||
        (options.currencySign && among("en-IN tr-TR fa-IR", locale))),
  },
  {
    reason: "a zone's generic name never says \"Standard\" in ICU4X, and some are newer",
    covers: ({ group, options }) =>
      group === "zone" &&
      options.timeZoneName.endsWith("Generic") &&
      among("UTC America/Sao_Paulo Europe/London Asia/Kolkata Asia/Tokyo", options.timeZone),
  },
  {
    reason: "CLDR 49 writes UTC or an offset in another way",
    covers: (it) =>
      (showsZone(it) && among("fr-FR pt-BR ar-EG", it.locale)) ||
      (it.group === "zone" && apartFrom((text) => text.replaceAll("+0\"", "\""))(it)),
  },
  {
    reason: "ICU4X has no patterns for a time with a zone, or in words",
    covers: (it) =>
      isDate(it) &&
      ((showsZone(it) && among("es-ES cs-CZ ja-JP zh-TW ko-KR th-TH", it.locale)) ||
        (it.locale === "ko-KR" && (it.options.hour12 === false || it.options.hourCycle)) ||
        (it.locale === "fr-CA" && it.options.minute && !it.options.hour)),
  },
  {
    reason: "a leading zero comes from ICU's search among patterns that ICU4X does not have",
    covers: (it) =>
      isDate(it) &&
      among("es-ES it-IT nb-NO fi-FI zh-TW ko-KR he-IL vi-VN fa-IR", it.locale) &&
      apartFrom((text) => text.replace(/(?<![\d۰-۹])[0۰](?=[\d۰-۹])/g, ""))(it),
  },
  {
    reason: "ICU4X lacks a locale's second pattern for the same fields",
    covers: ({ locale, options }) =>
      (among("tr-TR zh-CN vi-VN", locale) && options.month === "2-digit" && !(options.year && options.day)) ||
      (locale === "cs-CZ" && options.month === "short" && options.year && !options.day) ||
      (among("es-ES es-MX", locale) && options.dateStyle === "full" && options.timeStyle) ||
      (locale === "fa-IR" && (options.dateStyle === "full" || (options.weekday && options.year))),
  },
  {
    reason: "CLDR 49 has changed a word, a separator or a plural rule",
    covers: (it) =>
      (it.locale === "en-IN" && isDate(it) && apartFrom((text) => text.toLowerCase())(it)) ||
      (it.locale === "en-AU" && apartFrom((text) => text.replaceAll("July", "Jul"))(it)) ||
      (it.group === "number" && it.locale === "gl") ||
      (it.group === "relative" && among("nl-NL he-IL vi-VN", it.locale)) ||
      (it.group === "list" && among("en-IN he-IL hi-IN", it.locale)) ||
      (it.group.startsWith("plural") && among(it.options.type ? "es-ES es-MX" : "vi-VN", it.locale)),
  },
];
