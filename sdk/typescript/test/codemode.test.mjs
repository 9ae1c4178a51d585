// The built library with the real program, which must be installed in its platform's package.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { CodeMode, CodeModeError, tool } from "codemode";
import { z } from "zod";

const PICTURE = "R0lGODlhAQABAAAAACwAAAAAAQABAAA=";
const LAUNCHER = fileURLToPath(new URL("launcher.js", import.meta.resolve("codemode")));

async function start(context, options) {
  const codemode = await CodeMode.start({ log() {}, ...options });
  context.after(() => codemode.close());
  return codemode;
}

const caught = async (conversation, call) =>
  (await conversation.exec(`try { await ${call} } catch (e) { return e.message }`)).value;

const programOf = (parent) => Number(execFileSync("pgrep", ["-P", String(parent), "-f", "codemode (serve|run)"]));

async function untilGone(pid) {
  const stat = `/proc/${pid}/stat`;
  while (existsSync(stat) && !readFileSync(stat, "utf8").includes(") Z")) await setTimeout(10);
}

test("schemas are shown, checked and applied", async (context) => {
  const order = tool({
    description: "Orders some.",
    input: z.object({ sku: z.string().refine((sku) => sku !== "gold", "none left"), count: z.int().default(2) }),
    output: z.object({ count: z.int() }),
    execute: async (input) => input,
  });
  const codemode = await start(context, { tools: { order, nothing() {} } });
  const result = await codemode.exec("return [await tools.order({ sku: 'tea' }), await tools.nothing()]");
  assert.deepEqual(result.value, [{ count: 2 }, null]);
  assert.match(JSON.stringify(await codemode.exec("return await tools.describe('order')")), /Orders some/);
  assert.match(await caught(codemode, "tools.order({})"), /sku/);
  assert.match(await caught(codemode, "tools.order({ sku: 'gold' })"), /input.sku: none left/);
});

test("what cannot be a tool is refused by name", async () => {
  const ofAnotherLibrary = { inputSchema: z.object({}), execute() {} };
  for (const bad of [ofAnotherLibrary, { input: z.string(), execute() {} }, { input: { type: "object" }, execute() {} }, {}]) {
    await assert.rejects(CodeMode.start({ tools: { bad } }), /`bad` cannot be a tool/);
  }
  await assert.rejects(CodeMode.start({ tools: { "": () => 1 } }), CodeModeError);
});

test("an exception and an oversized result are errors that the cell can catch", async (context) => {
  const tools = { fail: () => Promise.reject(new Error("out of tea")), flood: () => "x".repeat(9 << 20) };
  const codemode = await start(context, { tools });
  assert.match(await caught(codemode, "tools.fail()"), /out of tea/);
  assert.match(await caught(codemode, "tools.flood()"), /over 8 MiB/);
});

test("a function that may have had its effect is not called again", async (context) => {
  for (const [outcome, runs] of [
    [() => Promise.reject(new Error("no")), 2],
    [() => Promise.reject(new DOMException("late", "TimeoutError")), 1],
    [() => 1n, 1],
    [() => "x".repeat(9 << 20), 1],
  ]) {
    const charge = context.mock.fn(outcome);
    const codemode = await start(context, { tools: { charge } });
    const code = "await tools.charge()";
    assert.equal((await codemode.resume(await codemode.exec(code), code)).status, "failed");
    assert.equal(charge.mock.callCount(), runs);
  }
});

test("aborting a cell reaches its function", async (context) => {
  const calls = new EventEmitter();
  const hold = (_, { signal }) => new Promise(() => calls.emit("call", signal));
  const codemode = await start(context, { tools: { hold } });
  const controller = new AbortController();
  const cell = codemode.exec("await tools.hold()", controller);
  const [signal] = await once(calls, "call");
  controller.abort();
  await Promise.all([once(signal, "abort"), assert.rejects(cell, { name: "AbortError" })]);
});

test("conversations are apart, and closing one ends its cells", async (context) => {
  const codemode = await start(context, { tools: { whose: (_, call) => call.conversation } });
  const first = codemode.conversation("first");
  let waiting = await first.exec("await yield_control(); return await tools.whose()");
  assert.equal((await codemode.conversation().wait(waiting)).code, "invalid_input");
  assert.equal((await codemode.conversation("first").wait(waiting)).value, "first");
  waiting = await first.exec("await yield_control()");
  await first.close();
  assert.equal((await first.wait(waiting)).code, "invalid_input");
});

test("only true approves", async (context) => {
  const verdicts = [() => true, async () => true, () => false, () => "yes", () => Promise.reject()];
  const paid = [];
  const codemode = await start(context, {
    tools: { pay: ({ number }) => paid.push(number) },
    config: { tools: { requireApproval: ["pay"] } },
    approve: ({ input }) => verdicts[input.number](),
  });
  for (const number of verdicts.keys()) await codemode.exec(`await tools.pay({ number: ${number} })`);
  assert.deepEqual(paid, [0, 1]);
});

test("each provider's call gets its reply", async (context) => {
  const codemode = await start(context);
  const input = { code: `image({ type: "image", mimeType: "image/gif", data: "${PICTURE}" }); return 7` };
  const called = { name: "exec", arguments: JSON.stringify(input) };
  assert.equal((await codemode.toolDefinitions("openai-chat"))[0].function.name, "exec");
  const block = await codemode.respond({ type: "tool_use", id: "a", name: "exec", input });
  assert.deepEqual([block.tool_use_id, block.content[1].source.data], ["a", PICTURE]);
  const item = await codemode.respond({ type: "function_call", call_id: "b", ...called });
  assert.deepEqual([item.call_id, item.output[1].image_url], ["b", `data:image/gif;base64,${PICTURE}`]);
  const message = await codemode.respond({ id: "c", function: called });
  assert.deepEqual([message.tool_call_id, JSON.parse(message.content).value], ["c", 7]);
  for (const [name, bad] of [["exec", "{"], ["exec", "[]"], ["missing", {}], ["exec", { code: "x".repeat(17 << 20) }]]) {
    assert.ok((await codemode.call(name, bad)).isError);
  }
});

test("a program that dies fails its calls and is started again", async (context) => {
  const kill = () => process.kill(programOf(process.pid), "SIGKILL");
  const codemode = await start(context, { tools: { kill }, config: { tools: { misspelt: 1 } } });
  await assert.rejects(codemode.exec("await tools.kill()"), /last words:\n.*misspelt/);
  assert.equal((await codemode.exec("return 1")).value, 1);
  await codemode.close();
  await assert.rejects(codemode.exec("return 1"), /closed/);
});

test("a program that cannot start says why", async () => {
  await assert.rejects(CodeMode.start({ config: "missing.json", log() {} }), /missing.json/);
  await assert.rejects(CodeMode.start({ program: "/missing" }), /ENOENT/);
});

test("the program ends with its parent", { timeout: 60_000 }, async () => {
  const script = `import { CodeMode } from "codemode";
    const codemode = await CodeMode.start(); console.log(); await codemode.exec("for (;;);")`;
  const parent = spawn(process.execPath, ["--input-type=module", "--eval", script]);
  await once(parent.stdout, "data");
  const program = programOf(parent.pid);
  parent.kill("SIGKILL");
  await untilGone(program);
});

test("the launcher passes on streams, exit codes and signals", async () => {
  const run = (...args) => spawn(process.execPath, [LAUNCHER, "run", ...args]);
  assert.equal(String(execFileSync(process.execPath, [LAUNCHER, "run", "-"], { input: "return 7" })), "7\n");
  assert.deepEqual(await once(run("-e", "throw 1"), "exit"), [1, null]);

  const endless = async () => {
    const launcher = run("-e", "text('running'); for (;;) await yield_control()");
    await once(launcher.stdout, "data");
    return launcher;
  };
  for (const [signal, code] of [["SIGTERM", 143], ["SIGINT", 130], ["SIGHUP", 129]]) {
    const launcher = await endless();
    launcher.kill(signal);
    assert.deepEqual(await once(launcher, "exit"), [code, null]);
  }
  const launcher = await endless();
  process.kill(programOf(launcher.pid), "SIGKILL");
  assert.deepEqual(await once(launcher, "exit"), [null, "SIGKILL"]);
});

test("a function runs in the context of its caller", async (context) => {
  const user = new AsyncLocalStorage();
  const codemode = await user.run("starter", () => start(context, { tools: { who: () => user.getStore() } }));
  const asUser = (name) => user.run(name, () => codemode.conversation().exec("return await tools.who()"));
  assert.deepEqual((await Promise.all(["a", "b"].map(asUser))).map(({ value }) => value), ["a", "b"]);
});

test("Ctrl-C is the parent's to handle", async (context) => {
  const codemode = await start(context, {});
  const waiting = await codemode.exec("await yield_control(); return 1");
  process.kill(programOf(process.pid), "SIGINT");
  assert.equal((await codemode.wait(waiting)).value, 1);
});
