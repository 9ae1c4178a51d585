"""One start of the `codemode` program, and MCP on its standard streams."""

import asyncio
import collections
import importlib.metadata
import logging
import os
import shutil
import threading
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
from mcp import StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

REVISION = "2025-11-25"
LAST_LINES = 20

Handler = Callable[[str, Mapping[str, Any]], Awaitable[dict[str, Any]]]

logger = logging.getLogger("codemode")


class CodeModeError(Exception):
    """The program cannot start, has died, or has refused a request."""


def find_program() -> str:
    """The one that came in this package, or else the one on `PATH`."""
    name = "codemode.exe" if os.name == "nt" else "codemode"
    try:
        files = importlib.metadata.files("codemode") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    places = [Path(file.locate()) for file in files if file.name == name]
    # `pip install --target` moves it here, and does not record that.
    places.append(Path(__file__).parents[1] / "bin" / name)
    found = next((str(place) for place in places if place.is_file()), shutil.which(name))
    if found is None:
        raise CodeModeError("The codemode program is not installed. Name it with `program=`.")
    return found


class Log:
    """Passes the program's standard error on to `logging`, and keeps the end of it."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self.pipe = open(writing, "w")  # noqa: SIM115
        self._lines: collections.deque[str] = collections.deque(maxlen=LAST_LINES)
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()

    def _read(self, descriptor: int) -> None:
        with open(descriptor, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self._lines.append(line)
                logger.warning("%s", line.rstrip())

    async def last_words(self) -> str:
        await anyio.to_thread.run_sync(self._reader.join, 1)
        return "".join(self._lines.copy()).strip()


class Program:
    """It lives on a task of its own, since any task may be the one that starts or ends it."""

    def __init__(self, command: StdioServerParameters, handler: Handler) -> None:
        self._log = Log()
        self._scope = anyio.CancelScope()
        self._peer: asyncio.Future[JSONRPCDispatcher[Any]] = asyncio.Future()
        self.has_ended = False
        self._task = asyncio.create_task(self._run(command, handler))

    async def _run(self, command: StdioServerParameters, handler: Handler) -> None:
        async def on_request(_: object, method: str, params: Any) -> dict[str, Any]:
            return await handler(method, params or {})

        async def on_notification(*_: object) -> None:
            pass

        try:
            async with stdio_client(command, self._log.pipe) as streams:
                self._log.pipe.close()
                peer: JSONRPCDispatcher[Any] = JSONRPCDispatcher(*streams)
                with self._scope:
                    async with anyio.create_task_group() as tasks:
                        await tasks.start(peer.run, on_request, on_notification)
                        self._peer.set_result(peer)
                self.has_ended = True
        except OSError as error:
            self._peer.set_exception(CodeModeError(f"{command.command} cannot start: {error}"))
        finally:
            self.has_ended = True
            self._log.pipe.close()

    async def greet(self, functions: list[dict[str, Any]]) -> None:
        greeting = {
            "protocolVersion": REVISION,
            "clientInfo": {"name": "codemode-python", "version": "1"},
            "capabilities": {"experimental": {"codemode/functions": {"tools": functions}}},
        }
        await self.request("initialize", greeting)
        await self._peer.result().notify("notifications/initialized", None)

    async def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        peer = self._peer.result() if self._peer.done() else await asyncio.shield(self._peer)
        try:
            return await peer.send_raw_request(method, params)
        except ConnectionClosedError:
            self.has_ended = True
            words = await self._log.last_words()
            said = f"Its last words:\n{words}" if words else "It said nothing."
            raise CodeModeError(f"The codemode program has ended. {said}") from None
        except MCPError as error:
            raise CodeModeError(error.message) from None

    async def close(self) -> None:
        self._scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.shield(self._task)
