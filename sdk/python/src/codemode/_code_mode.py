"""The program with its tools, started when it is needed."""

import asyncio
import contextvars
import functools
import inspect
import json
import logging
import os
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack

from mcp import StdioServerParameters

from ._conversation import Conversation
from ._functions import FAILURES, Function, Tool, is_being_cancelled, on_thread
from ._program import CodeModeError, Program, find_program

logger = logging.getLogger("codemode")


@dataclass(frozen=True)
class Approval:
    """A call that runs only if the `approve` callback gives `True`."""

    tool: str
    """Its name."""
    tool_id: str
    """Such as `mcp:github:create_issue`."""
    input: Any
    conversation: str
    reasons: tuple[str, ...] = ()
    """Each of the config's rules that asks about it, in words for a person."""


class Options(TypedDict, total=False):
    config: str | os.PathLike[str] | Mapping[str, Any] | None
    """A config file, which may be another program's list of MCP servers, or its content."""
    workspace: str | os.PathLike[str] | None
    """A folder that cells may read."""
    approve: Callable[[Approval], bool | Awaitable[bool]] | None
    """Without it, a call that needs approval is refused."""
    program: str | os.PathLike[str] | None
    """Another `codemode` than the one in this package, of the same version."""


class CodeMode(Conversation):
    """Runs cells that call `tools` and the config's servers. It is its own first conversation.

    Use it with `async with`, or call `close`. The program also ends when this process does.
    """

    def __init__(
        self, tools: Iterable[Tool | Callable[..., Any]] = (), **options: Unpack[Options]
    ) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"CodeMode has no option {', '.join(sorted(unknown))}")
        self._keeper = _Keeper([Function(tool) for tool in tools], options)
        super().__init__(self._keeper, uuid.uuid4().hex)

    async def __aenter__(self) -> Self:
        await self._keeper.running()
        return self

    async def close(self) -> None:
        """Ends the program, with its servers and all conversations."""
        await self._keeper.close()

    def conversation(self, id: str | None = None) -> Conversation:
        """Another conversation with the same tools. The same `id` gives the same one."""
        return Conversation(self._keeper, id or uuid.uuid4().hex)


class _Keeper:
    """Starts the program, again if it has died, and answers what it asks."""

    def __init__(self, functions: list[Function], options: Options) -> None:
        self._declarations = [function.declaration for function in functions]
        self._functions = {function.name: function for function in functions}
        self._approve = options.get("approve")
        self._command = _command(options)
        self._program: Program | None = None
        self._changing = asyncio.Lock()
        self._is_closed = False
        # By conversation, that of its latest request. Its callbacks run in it.
        self._contexts: dict[str, contextvars.Context] = {}

    async def running(self) -> Program:
        async with self._changing:
            if self._is_closed:
                raise CodeModeError("This CodeMode is closed. Make another.")
            if self._program is None or self._program.has_ended:
                self._program = await self._start()
            return self._program

    async def _start(self) -> Program:
        program = Program(self._command, self._answer)
        try:
            await program.greet(self._declarations)
        except BaseException:
            await program.close()
            raise
        return program

    async def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "tools/call":
            self._contexts[params["_meta"]["codemode/conversation"]] = contextvars.copy_context()
        return await (await self.running()).request(method, params)

    async def end(self, conversation: str) -> None:
        self._contexts.pop(conversation, None)
        if self._program and not self._program.has_ended:
            await self._program.request("codemode/end", {"conversation": conversation})

    async def close(self) -> None:
        self._is_closed = True
        async with self._changing:
            if self._program:
                await self._program.close()

    async def _answer(self, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
        if method not in ("codemode/call", "codemode/approve"):
            return {}
        # This task's own context is that of whoever happened to start the program.
        context = self._contexts.get(params["conversation"], contextvars.Context())
        return await asyncio.create_task(self._call_back(method, params), context=context.copy())

    async def _call_back(self, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
        if method == "codemode/call":
            function = self._functions[params["name"]]
            return await function.call(params["json"], params["conversation"])
        arguments = json.loads(params["json"])
        conversation, reasons = params["conversation"], tuple(params["reasons"])
        asked = Approval(params["name"], params["id"], arguments, conversation, reasons)
        return {"approved": await self._is_approved(asked)}

    async def _is_approved(self, asked: Approval) -> bool:
        if self._approve is None:
            logger.warning("%r needs approval, and CodeMode was given no `approve`", asked.tool_id)
            return False
        try:
            # A plain callback may wait for a person.
            verdict = await on_thread(functools.partial(self._approve, asked))
            return (await verdict if inspect.isawaitable(verdict) else verdict) is True
        except FAILURES:
            if is_being_cancelled():
                raise
            logger.exception("The approval callback failed, which counts as a no")
            return False


def _command(options: Options) -> StdioServerParameters:
    arguments = ["serve", "--library"]
    # A config may name any variable. The program passes few of them on.
    variables = dict(os.environ)
    variables.pop("CODEMODE_LIBRARY_CONFIG", None)
    config = options.get("config")
    if isinstance(config, Mapping):
        variables["CODEMODE_LIBRARY_CONFIG"] = json.dumps(dict(config), default=os.fspath)
    elif config is not None:
        arguments.append(f"--config={os.fspath(config)}")
    if workspace := options.get("workspace"):
        arguments.append(f"--workspace={os.fspath(workspace)}")
    program = os.fspath(options.get("program") or find_program())
    return StdioServerParameters(command=program, args=arguments, env=variables, cwd=os.getcwd())
