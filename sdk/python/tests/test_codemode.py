"""The library with the real program, which must be installed or on PATH."""

import asyncio
import contextvars
import datetime
import functools
import json
import os
import select
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from pydantic import BaseModel, model_serializer

from codemode import BlockingCodeMode, CodeMode, CodeModeError, Tool, current_call

pytestmark = pytest.mark.anyio

PICTURE = "R0lGODlhAQABAAAAACwAAAAAAQABAAA="


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Order(BaseModel):
    id: int
    due: datetime.date


def postpone(order: Order, days: int = 1) -> Order:
    """Moves an order's date."""
    return Order(id=order.id, due=order.due + datetime.timedelta(days))


async def fail(text: str):
    raise KeyError(text)


async def caught(conversation, call):
    return (await conversation.exec(f"try {{ await {call} }} catch (e) {{ return e.message }}")).value


def programs_of(parent):
    listed = subprocess.run(["pgrep", "-P", str(parent), "-f", "serve --library"], check=False, capture_output=True)
    return [int(pid) for pid in listed.stdout.split()]


async def test_a_signature_gives_the_schemas_and_the_values():
    async with CodeMode([postpone]) as codemode:
        moved = await codemode.exec("return await tools.postpone({ order: { id: 1, due: '2030-01-31' } })")
        assert moved.value == {"id": 1, "due": "2030-02-01"}
        described = await codemode.exec("return await tools.describe('postpone')")
        assert "Moves an order's date." in json.dumps(described.value)
        assert "due" in await caught(codemode, "tools.postpone({ order: { id: 1 } })")
        assert "-> { id: number; due: string }" in json.dumps(await codemode.tool_definitions("anthropic"))


async def test_a_serializer_may_add_keys():
    class Linked(BaseModel):
        id: int

        @model_serializer(mode="wrap")
        def with_link(self, usual):
            return usual(self) | {"link": "/1"}

    def find() -> Linked:
        return Linked(id=1)

    async with CodeMode([find]) as codemode:
        assert (await codemode.exec("return tools.find()")).value == {"id": 1, "link": "/1"}


async def test_methods_partials_and_lambdas_are_tools():
    class Shop:
        async def name(self) -> str:
            return "é\U0001f600"

    def add(a: int, b: int) -> int:
        return a + b

    tools = [Shop().name, functools.partial(add, b=2), Tool(lambda: None, name="nothing")]
    async with CodeMode(tools) as codemode:
        result = await codemode.exec("return [await tools.name(), await tools.add({ a: 1 }), await tools.nothing()]")
        assert result.value == ["é\U0001f600", 3, None]


async def test_what_cannot_be_a_tool_is_refused_by_name():
    def positional(a: int, /): ...
    def opaque(lock: threading.Event): ...

    for function in (positional, opaque):
        with pytest.raises(TypeError, match=function.__name__):
            CodeMode([function])
    with pytest.raises(CodeModeError, match="fail"):
        await CodeMode([fail, fail]).exec("")


async def test_an_exception_and_an_oversized_result_are_errors_that_the_cell_can_catch():
    async with CodeMode([fail, Tool(lambda: "x" * (9 << 20), name="flood")]) as codemode:
        assert "KeyError: 'tea'" in await caught(codemode, "tools.fail({ text: 'tea' })")
        assert "over 8 MiB" in await caught(codemode, "tools.flood()")
        assert (await codemode.exec("await tools.fail({ text: 'tea' })")).status == "failed"


@pytest.mark.parametrize(
    ("outcome", "runs"), [(KeyError(), 2), (TimeoutError(), 1), (object(), 1), ("x" * (9 << 20), 1)], ids=range(4)
)
async def test_a_function_that_may_have_had_its_effect_is_not_called_again(outcome, runs):
    calls = []

    def charge():
        calls.append(1)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async with CodeMode([charge]) as codemode:
        code = "await tools.charge()"
        assert (await codemode.resume(await codemode.exec(code), code)).status == "failed"
    assert len(calls) == runs


async def test_cancelling_a_cell_reaches_async_and_plain_functions():
    started, ended = threading.Semaphore(0), threading.Semaphore(0)

    async def waits():
        started.release()
        try:
            await asyncio.Future()
        finally:
            ended.release()

    def blocks():
        started.release()
        if current_call().cancelled.wait(60):
            ended.release()

    async with CodeMode([waits, blocks]) as codemode:
        cell = asyncio.create_task(codemode.exec("await Promise.all([tools.waits(), tools.blocks()])"))
        for _ in range(2):
            assert await asyncio.to_thread(started.acquire, timeout=60)
        cell.cancel()
        for _ in range(2):
            assert await asyncio.to_thread(ended.acquire, timeout=60)


async def test_conversations_are_apart_and_closing_one_ends_its_cells():
    def whose() -> str:
        return current_call().conversation

    async with CodeMode([whose]) as codemode:
        first, second = codemode.conversation("first"), codemode.conversation()
        waiting = await first.exec("await yield_control(); return await tools.whose()")
        assert (await second.wait(waiting)).code == "invalid_input"
        assert (await codemode.conversation("first").wait(waiting)).value == "first"
        waiting = await first.exec("await yield_control()")
        await first.close()
        assert (await first.wait(waiting)).code == "invalid_input"


@pytest.mark.parametrize("verdict, runs", [(True, True), (False, False), ("yes", False), (KeyError(), False)])
async def test_only_true_approves(verdict, runs):
    asked, ran = [], []

    async def approve(approval):
        asked.append((approval.tool, approval.input))
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    def pay(cents: int):
        ran.append(cents)

    config = {"tools": {"requireApproval": ["pay"]}}
    async with CodeMode([pay], config=config, approve=approve) as codemode:
        await codemode.exec("await tools.pay({ cents: 5 })")
    assert (asked, bool(ran)) == ([("pay", {"cents": 5})], runs)


async def test_no_folder_is_read_unless_it_is_given(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("text")
    code = "return (await tools.read({ path: 'a.txt' })).text"
    async with CodeMode([fail], config={"tools": {"deny": ["fail"]}}) as codemode:
        assert (await codemode.exec("return await tools.ls({})")).status == "failed"
    async with CodeMode(workspace=tmp_path) as codemode:
        assert (await codemode.exec(code)).value == "text"
    assert caplog.messages == []


async def test_each_providers_call_gets_its_reply():
    code = f"image({{ type: 'image', mimeType: 'image/gif', data: '{PICTURE}' }}); return 7"
    text = json.dumps({"code": code})
    async with CodeMode() as codemode:
        assert (await codemode.tool_definitions("openai-chat"))[0]["function"]["name"] == "exec"
        assert "input_schema" in (await codemode.tool_definitions("anthropic"))[1]
        block = await codemode.respond({"type": "tool_use", "id": "a", "name": "exec", "input": {"code": code}})
        assert (block["tool_use_id"], block["content"][1]["source"]["data"]) == ("a", PICTURE)
        item = await codemode.respond({"type": "function_call", "call_id": "b", "name": "exec", "arguments": text})
        assert (item["call_id"], item["output"][1]["image_url"]) == ("b", f"data:image/gif;base64,{PICTURE}")
        message = await codemode.respond({"id": "c", "function": {"name": "exec", "arguments": text}})
        assert (message["tool_call_id"], json.loads(message["content"])["value"]) == ("c", 7)
        for name, arguments in [("exec", "{"), ("exec", "[]"), ("missing", "{}"), ("exec", {"code": "x" * (17 << 20)})]:
            assert (await codemode.call(name, arguments)).is_error
        assert (await codemode.exec("return '\ud83d'.length")).value == 1


async def test_a_program_that_dies_fails_its_calls_and_is_started_again():
    def kill():
        os.kill(*programs_of(os.getpid()), signal.SIGKILL)

    async with CodeMode([kill], config={"tools": {"misspelt": 1}}) as codemode:
        with pytest.raises(CodeModeError, match="last words:\n.*misspelt"):
            await codemode.exec("await tools.kill()")
        assert (await codemode.exec("return 1")).value == 1
    assert programs_of(os.getpid()) == []
    with pytest.raises(CodeModeError, match="closed"):
        await codemode.exec("return 1")


def test_a_program_that_cannot_start_says_why():
    with pytest.raises(CodeModeError, match="missing.json"):
        BlockingCodeMode(config="missing.json")
    with pytest.raises(CodeModeError, match="cannot start"):
        BlockingCodeMode(program=Path("/missing"))


def test_the_program_ends_with_its_parent():
    script = "from codemode import BlockingCodeMode; c = BlockingCodeMode(); print(flush=True); c.exec('for (;;);')"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [program] = programs_of(parent.pid)
        ended = os.pidfd_open(program)
        parent.kill()
    assert select.select([ended], [], [], 60)[0]


def test_a_script_that_forgets_to_close_still_ends():
    script = "from codemode import BlockingCodeMode; print(BlockingCodeMode().exec('return 1').value)"
    assert subprocess.run([sys.executable, "-c", script], check=False, capture_output=True, timeout=60).stdout == b"1\n"


async def test_no_error_of_a_function_ends_the_program():
    async def orphaned():
        raise asyncio.CancelledError

    class Garbled:
        def __call__(self) -> str:
            raise ValueError("\ud800")

    async with CodeMode([orphaned, Garbled(), Tool(lambda: sys.exit(3), name="leave")]) as codemode:
        assert "CancelledError" in await caught(codemode, "tools.orphaned()")
        assert "ValueError" in await caught(codemode, "tools.Garbled()")
        assert "SystemExit" in await caught(codemode, "tools.leave()")


async def test_a_function_runs_in_the_context_of_its_caller():
    user = contextvars.ContextVar("user")
    user.set("starter")

    async def as_user(codemode, name):
        user.set(name)
        return (await codemode.conversation().exec("return await tools.who()")).value

    async with CodeMode([Tool(lambda: user.get(), name="who")]) as codemode:
        assert await asyncio.gather(as_user(codemode, "a"), as_user(codemode, "b")) == ["a", "b"]
