// Prints median milliseconds: a cell by plain MCP, the same by the library, and one function call.
import assert from "node:assert/strict";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CodeMode, tool } from "codemode";
import { z } from "zod";

const CALLS = 100;

/** @param {number} rounds @param {(() => Promise<unknown>)[]} works */
async function median(rounds, ...works) {
  const times = works.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round < rounds; round++) {
    for (const [index, work] of works.entries()) {
      const start = performance.now();
      await work();
      times[index].push(performance.now() - start);
    }
  }
  return times.map((taken) => taken.sort((a, b) => a - b)[rounds >> 1]);
}

const direct = new Client({ name: "latency", version: "1" });
await direct.connect(new StdioClientTransport({ command: process.argv[2], args: ["serve", "--workspace", "."] }));
const double = tool({ input: z.object({ n: z.int() }), output: z.int(), execute: ({ n }) => 2 * n });
const codemode = await CodeMode.start({ tools: { double } });
const many = `let sum = 0; for (let n = 0; n < ${CALLS}; n++) sum += await tools.double({ n }); return sum`;
assert.equal((await codemode.exec(many)).value, CALLS * (CALLS - 1));
const plainCell = () => direct.callTool({ name: "exec", arguments: { code: "return 1" } });
const cells = await median(500, plainCell, () => codemode.exec("return 1"));
const [calls] = await median(15, () => codemode.exec(many));
console.log(JSON.stringify([...cells, calls / CALLS]));
await Promise.all([direct.close(), codemode.close()]);
