"""The same for code with no event loop. One runs on a thread of its own."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar, Unpack

from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import BaseModel

from ._code_mode import CodeMode, Options
from ._conversation import Conversation, Format, Language
from ._functions import Tool
from ._results import Answer, Result

T = TypeVar("T")


class BlockingConversation:
    """A `Conversation` whose methods block. Several threads may use it at once."""

    def __init__(self, conversation: Conversation, portal: BlockingPortal) -> None:
        self._conversation = conversation
        self._portal = portal
        self.id = conversation.id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._block_on(self._conversation.close)

    def exec(self, code: str, *, language: Language | None = None) -> Result:
        return self._block_on(partial(self._conversation.exec, code, language=language))

    def wait(self, waiting: Result | str, *, terminate: bool = False) -> Result:
        return self._block_on(partial(self._conversation.wait, waiting, terminate=terminate))

    def resume(self, failed: Result | str, code: str) -> Result:
        return self._block_on(partial(self._conversation.resume, failed, code))

    def tool_definitions(self, format: Format) -> list[Any]:
        return self._block_on(partial(self._conversation.tool_definitions, format))

    def instructions(self) -> str | None:
        return self._block_on(self._conversation.instructions)

    def respond(self, call: Mapping[str, Any] | BaseModel) -> Any:
        return self._block_on(partial(self._conversation.respond, call))

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> Answer:
        return self._block_on(partial(self._conversation.call, name, arguments))

    def _block_on(self, work: Callable[[], Awaitable[T]]) -> T:
        outcome: Future[T] = self._portal.start_task_soon(work)
        try:
            return outcome.result()
        finally:
            # After Ctrl-C, this ends the cell.
            outcome.cancel()


class BlockingCodeMode(BlockingConversation):
    """A `CodeMode` whose methods block. Use it with `with`, or call `close`."""

    def __init__(
        self, tools: Iterable[Tool | Callable[..., Any]] = (), **options: Unpack[Options]
    ) -> None:
        self._codemode = CodeMode(tools, **options)
        with ExitStack() as held:
            portal = held.enter_context(start_blocking_portal())
            held.enter_context(portal.wrap_async_context_manager(self._codemode))
            self._held = held.pop_all()
        super().__init__(self._codemode, portal)

    def close(self) -> None:
        self._held.close()

    def conversation(self, id: str | None = None) -> BlockingConversation:
        return BlockingConversation(self._codemode.conversation(id), self._portal)
