"""One model's use of the tools."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Protocol, Self

from pydantic import BaseModel

from ._providers import read_call
from ._results import Answer, Result

Format = Literal["openai-chat", "openai-responses", "anthropic"]
Language = Literal["javascript", "typescript"]

MAX_ARGUMENT_BYTES = 16 << 20


class Host(Protocol):
    async def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]: ...
    async def end(self, conversation: str) -> None: ...


class Conversation:
    """It has its own cells and saved results, and sees none of another's."""

    def __init__(self, host: Host, id: str) -> None:
        self._host = host
        self.id = id

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends its cells, and forgets its saved results."""
        await self._host.end(self.id)

    async def exec(self, code: str, *, language: Language | None = None) -> Result:
        """Runs the body of an async function, until it ends or has to wait."""
        arguments = {"code": code} | ({"language": language} if language else {})
        return Result._of(await self._call("exec", arguments))

    async def wait(self, waiting: Result | str, *, terminate: bool = False) -> Result:
        """Goes on with a waiting cell, or ends it."""
        run_id = waiting if isinstance(waiting, str) else waiting.run_id
        if run_id is None:
            raise ValueError("This cell is not waiting.")
        return Result._of(await self._call("wait", {"runId": run_id, "terminate": terminate}))

    async def resume(self, failed: Result | str, code: str) -> Result:
        """Runs corrected code. The calls that the failed cell made are not made again."""
        resume_id = failed if isinstance(failed, str) else failed.resume_id
        if resume_id is None:
            raise ValueError("This cell has nothing to resume. Give the code to `exec`.")
        return Result._of(await self._call("exec", {"code": code, "resume": resume_id}))

    async def tool_definitions(self, format: Format) -> list[Any]:
        """The `tools` of a request to that API."""
        return list((await self._definitions(format))["tools"])

    async def instructions(self) -> str | None:
        """What a system prompt should say of the config's servers, if there are any."""
        text: str | None = (await self._definitions("anthropic"))["instructions"]
        return text

    async def respond(self, call: Mapping[str, Any] | BaseModel) -> Any:
        """Executes a model's call as its API gave it, and gives the reply in that API's form."""
        model_call = read_call(call)
        return model_call.reply(await self.call(model_call.name, model_call.arguments))

    async def call(self, name: str, arguments: Mapping[str, Any] | str) -> Answer:
        """Executes a model's call. Whatever is wrong with it is in the answer."""
        try:
            parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except ValueError as error:
            return Answer(f"The arguments are not JSON: {error}", is_error=True)
        if not isinstance(parsed, Mapping):
            return Answer("The arguments must be a JSON object.", is_error=True)
        return Answer._of(await self._call(name, parsed))

    async def _definitions(self, format: Format) -> dict[str, Any]:
        params = {"conversation": self.id, "format": format}
        return await self._host.request("codemode/definitions", params)

    async def _call(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        # The transport would end at half of a surrogate pair, and lose a message that is too long.
        text = json.dumps(dict(arguments), ensure_ascii=False).encode(errors="replace")
        if len(text) > MAX_ARGUMENT_BYTES:
            refusal = "The arguments are over 16 MiB, so nothing ran."
            return {"content": [{"type": "text", "text": refusal}], "isError": True}
        meta = {"codemode/conversation": self.id}
        params = {"name": name, "arguments": json.loads(text), "_meta": meta}
        return await self._host.request("tools/call", params)
