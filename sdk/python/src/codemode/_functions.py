"""Ordinary functions as tools."""

import asyncio
import functools
import inspect
import logging
import math
import threading
import typing
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import anyio.to_thread
from pydantic import PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

MAX_RESULT_BYTES = 8 << 20
FAILURES = (Exception, SystemExit, asyncio.CancelledError)
"""What a callback may raise without ending the other calls."""

logger = logging.getLogger("codemode")


@dataclass(frozen=True)
class Tool:
    """A function, with what its signature cannot say."""

    function: Callable[..., Any]
    _: KW_ONLY
    name: str | None = None
    description: str | None = None
    read_only: bool = False
    """It changes nothing, so it is safe to call again."""
    needs_approval: bool = False
    """Each call is first put to the `approve` callback."""


@dataclass(frozen=True)
class Call:
    """A call to a function that is under way."""

    conversation: str
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set when nobody waits for the result any more. An async function is cancelled as well."""


_current_call: ContextVar[Call] = ContextVar("current_call")


def current_call() -> Call:
    """The call that this function is serving. Anywhere else it raises `LookupError`."""
    return _current_call.get()


async def on_thread(work: Callable[[], Any]) -> Any:
    """The program limits the calls, and anyio's usual limit is the whole application's."""
    unlimited = anyio.CapacityLimiter(math.inf)
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=unlimited)


def is_being_cancelled() -> bool:
    """A callback may also raise `CancelledError` because something that it awaits was cancelled."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


class _WithoutTitles(GenerateJsonSchema):
    """A title that repeats a parameter's name would only cost the model tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class _Closed(_WithoutTitles):
    """A result has only its declared fields, and only a type that says so is shown to a model."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return _closed(schema, super().model_schema(schema))

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return _closed(schema, super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return _closed(schema, super().typed_dict_schema(schema))


def _closed(declared: Mapping[str, object], schema: JsonSchemaValue) -> JsonSchemaValue:
    # A serializer of its own may add keys.
    if "properties" in schema and "serialization" not in declared:
        schema.setdefault("additionalProperties", False)
    return schema


class Function:
    """A tool's schemas, and the way to call it with JSON."""

    def __init__(self, given: Tool | Callable[..., Any]) -> None:
        tool = given if isinstance(given, Tool) else Tool(given)
        inner = tool.function
        while isinstance(inner, functools.partial):
            inner = inner.func
        self.name = tool.name or getattr(inner, "__name__", type(inner).__name__)
        function = tool.function
        if not inspect.isroutine(inner) and not inspect.isclass(inner) and inner is function:
            function = inner = inner.__call__  # type: ignore[operator]
        self._is_async = inspect.iscoroutinefunction(inner)
        self.declaration: dict[str, Any] = {
            "name": self.name,
            "description": tool.description or inspect.getdoc(inner) or "",
            "readOnly": tool.read_only,
            "needsApproval": tool.needs_approval,
        }
        try:
            returned = typing.get_type_hints(inner, include_extras=True).get("return", Any)
            # Validating against a function calls it.
            self._caller: TypeAdapter[Any] = TypeAdapter(typing.cast(Any, function))
            self._result: TypeAdapter[Any] = TypeAdapter(returned)
            inputs = self._caller.json_schema(schema_generator=_WithoutTitles)
            output = self._result.json_schema(mode="serialization", schema_generator=_Closed)
        except (PydanticUserError, NameError, TypeError) as error:
            raise TypeError(f"`{self.name}` cannot be a tool: {error}") from error
        if inputs.get("type") != "object":
            raise TypeError(f"`{self.name}` cannot be a tool: each parameter must take a name")
        self.declaration |= {"inputSchema": inputs, "outputSchema": output or None}

    async def call(self, arguments: str, conversation: str) -> dict[str, Any]:
        """Gives its result as JSON text, or else the error for the cell to catch.

        An error is `unknown` if the function may have had its effect.
        """
        has_returned = False
        try:
            value = await self._run(arguments, Call(conversation))
            has_returned = True
            text = self._result.dump_json(value, by_alias=True, warnings=False)
        except FAILURES as error:
            if is_being_cancelled():
                raise
            logger.debug("`%s` raised an error", self.name, exc_info=True)
            message = f"{type(error).__name__}: {error}"[:4096]
            kind = "unknown" if has_returned or isinstance(error, TimeoutError) else "error"
            # The transport would end at half of a surrogate pair.
            return {kind: message.encode(errors="replace").decode()}
        if len(text) > MAX_RESULT_BYTES:
            return {"unknown": "It ran, but its result is over 8 MiB. Ask it for less."}
        return {"json": text.decode()}

    async def _run(self, arguments: str, call: Call) -> Any:
        _current_call.set(call)
        run = functools.partial(self._caller.validate_json, arguments)
        try:
            if self._is_async:
                return await run()
            value = await on_thread(run)
            return await value if inspect.isawaitable(value) else value
        except anyio.get_cancelled_exc_class():
            call.cancelled.set()
            raise
