"""A model's call, and the reply to it, as each provider's API writes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ._results import Answer


@dataclass(frozen=True)
class ModelCall:
    name: str
    arguments: Mapping[str, Any] | str
    reply: Callable[[Answer], dict[str, Any]]


def read_call(call: Mapping[str, Any] | BaseModel) -> ModelCall:
    match call.model_dump() if isinstance(call, BaseModel) else call:
        case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
            return ModelCall(name, arguments, lambda answer: _anthropic(id, answer))
        case {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}:
            return ModelCall(name, arguments, lambda answer: _responses(id, answer))
        case {"id": id, "function": {"name": name, "arguments": arguments}}:
            return ModelCall(name, arguments, lambda answer: _chat(id, answer))
    raise TypeError("Give one of OpenAI's tool calls, or a `tool_use` block of Anthropic's.")


def _anthropic(id: str, answer: Answer) -> dict[str, Any]:
    content: list[dict[str, Any]] = [{"type": "text", "text": answer.text}] if answer.text else []
    # It takes only text in an error.
    for image in () if answer.is_error else answer.images:
        source = {"type": "base64", "media_type": image.mime_type, "data": image.data}
        content.append({"type": "image", "source": source})
    return {
        "type": "tool_result",
        "tool_use_id": id,
        "content": content,
        "is_error": answer.is_error,
    }


def _responses(id: str, answer: Answer) -> dict[str, Any]:
    images = [{"type": "input_image", "image_url": image.url} for image in answer.images]
    output = [{"type": "input_text", "text": answer.text}, *images] if images else answer.text
    return {"type": "function_call_output", "call_id": id, "output": output}


def _chat(id: str, answer: Answer) -> dict[str, Any]:
    """A tool's message holds no picture there."""
    return {"role": "tool", "tool_call_id": id, "content": answer.text}
