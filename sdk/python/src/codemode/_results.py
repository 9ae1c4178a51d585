"""What comes back from a cell, or from any call of a model's."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ._program import CodeModeError


@dataclass(frozen=True)
class Image:
    """A picture that a cell has shown."""

    mime_type: str
    data: str
    """In base 64."""

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.data}"


@dataclass(frozen=True)
class Answer:
    """What a model should read in reply to its call."""

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()

    @classmethod
    def _of(cls, result: dict[str, Any]) -> Self:
        blocks = result["content"]
        texts = (it.get("text") or json.dumps(it) for it in blocks if it["type"] != "image")
        images = (Image(it["mimeType"], it["data"]) for it in blocks if it["type"] == "image")
        return cls("\n".join(texts), result.get("isError", False), tuple(images))


@dataclass(frozen=True, kw_only=True)
class Result:
    """A cell's state. One that failed is a result too, and raises nothing."""

    status: Literal["completed", "waiting", "failed"]
    value: Any = None
    """What a completed cell returned."""
    output: list[dict[str, Any]] = field(default_factory=list)
    """What it wrote with `text`, `json` or `console`."""
    images: tuple[Image, ...] = ()
    error: str | None = None
    code: str | None = None
    """The kind of failure, such as `timeout`. An error of the cell's own has none."""
    run_id: str | None = None
    """Names a waiting cell."""
    resume_id: str | None = None
    """Names a failed cell that can be resumed."""
    raw: dict[str, Any] = field(default_factory=dict, repr=False)
    """All of it, as a model reads it."""

    @classmethod
    def _of(cls, result: dict[str, Any]) -> Self:
        answer = Answer._of(result)
        try:
            raw = json.loads(result["content"][0]["text"])
        except ValueError:
            # As when the config has turned code mode off.
            raise CodeModeError(answer.text) from None
        return cls(
            status=raw["status"],
            value=raw.get("value"),
            output=raw.get("output", []),
            images=answer.images,
            error=raw.get("error"),
            code=raw.get("code"),
            run_id=raw.get("runId"),
            resume_id=raw.get("resume"),
            raw=raw,
        )
