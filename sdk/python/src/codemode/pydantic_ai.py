"""For Pydantic AI: `Agent(model, toolsets=[CodeModeToolset(codemode)])`."""

from typing import Any

from pydantic_ai import BinaryContent, RunContext, ToolDefinition
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from ._conversation import Conversation

__all__ = ["CodeModeToolset"]

# The program checks the arguments, and tells the model what is wrong with them.
_ANYTHING = SchemaValidator(core_schema.any_schema())


class CodeModeToolset(AbstractToolset[Any]):
    """The tools of a `CodeMode`, or of one of its conversations."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    @property
    def id(self) -> str:
        return "codemode"

    async def get_instructions(self, ctx: RunContext[Any]) -> str | None:
        return await self._conversation.instructions()

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = {}
        for tool in await self._conversation.tool_definitions("anthropic"):
            definition = ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["input_schema"],
                strict=False,
            )
            tools[definition.name] = ToolsetTool[Any](
                toolset=self,
                tool_def=definition,
                max_retries=ctx.max_retries,
                args_validator=_ANYTHING,
            )
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        answer = await self._conversation.call(name, tool_args)
        if answer.is_error:
            raise ToolFailed(answer.text)
        images = [BinaryContent.from_data_uri(image.url) for image in answer.images]
        return [answer.text, *images] if images else answer.text
