// Runs each case here and in a cell of the program that the first argument names. Any difference
// that `intl-known.mjs` does not explain is a failure, and so is an explanation that none needs.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { CASES, REFUSED } from "./intl-cases.mjs";
import { KNOWN } from "./intl-known.mjs";

const BATCH = 1000;

/** @param {string[]} codes */
const cellOf = (codes) =>
  `return [${codes.map((code) => `() => (${code})`).join(",\n")}].map((run) => {
    try { return JSON.stringify(run()) } catch (error) { return error.name }
  })`;

const folder = mkdtempSync(join(tmpdir(), "intl-"));
const config = join(folder, "config.json");
writeFileSync(config, JSON.stringify({ tools: { codeMode: { maxOutputBytes: 1e7, timeoutMs: 6e4 } } }));

/** @param {string[]} codes */
const inCell = (codes) => {
  const options = { input: cellOf(codes), maxBuffer: 1e8 };
  return JSON.parse(execFileSync(process.argv[2], ["run", "-", "--json", "--config", config], options)).value;
};

/** The first item in which two lists differ says enough. */
const firstDifference = (ours, theirs) => {
  if (!ours.startsWith("[") || !theirs.startsWith("[")) return `${ours} ≠ ${theirs}`;
  const [left, right] = [ours, theirs].map((list) => JSON.parse(list).map((item) => JSON.stringify(item)));
  const at = Math.max(left.findIndex((item, index) => item !== right[index]), 0);
  return `${left[at]} ≠ ${right[at]}`;
};

const failures = [];
const explained = new Map(KNOWN.map((known) => [known, 0]));
for (let start = 0; start < CASES.length; start += BATCH) {
  const cases = CASES.slice(start, start + BATCH);
  const codes = cases.map(({ code }) => code);
  const [ours, theirs] = [inCell(codes), new Function(cellOf(codes))()];
  cases.forEach((it, index) => {
    if (ours[index] === theirs[index]) return;
    const known = KNOWN.find(({ covers }) => covers({ ...it, ours: ours[index], theirs: theirs[index] }));
    if (known) explained.set(known, explained.get(known) + 1);
    else {
      const label = it.locale ? `${it.locale} ${JSON.stringify(it.options)}` : it.code;
      failures.push(`${it.group} ${label}: ${firstDifference(ours[index], theirs[index])}`);
    }
  });
}
inCell(REFUSED).forEach((outcome, index) => {
  if (outcome !== "RangeError") failures.push(`${REFUSED[index]} is not refused: ${outcome}`);
});
rmSync(folder, { recursive: true });

let differing = failures.length;
for (const [{ reason }, count] of explained) {
  differing += count;
  if (count === 0) failures.push(`nothing differs any more because ${reason}`);
  else console.log(`${count} differ because ${reason}`);
}
console.log(`${CASES.length - differing} of ${CASES.length} cases are as in Node.js ${process.version}`);
for (const failure of failures) console.error(failure);
process.exitCode = failures.length > 0 ? 1 : 0;
