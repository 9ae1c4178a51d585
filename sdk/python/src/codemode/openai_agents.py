"""For the OpenAI Agents SDK: `Agent(name, tools=await agent_tools(codemode))`."""

from typing import Any

from agents import FunctionTool, Tool, ToolOutputImage, ToolOutputText

from ._conversation import Conversation

__all__ = ["agent_tools"]


async def agent_tools(conversation: Conversation) -> list[Tool]:
    """The tools of a `CodeMode`, or of one of its conversations."""
    return [_tool(conversation, it) for it in await conversation.tool_definitions("anthropic")]


def _tool(conversation: Conversation, definition: dict[str, Any]) -> FunctionTool:
    async def call(_: object, arguments: str) -> Any:
        answer = await conversation.call(definition["name"], arguments)
        images = [ToolOutputImage(image_url=image.url) for image in answer.images]
        return [ToolOutputText(text=answer.text), *images] if images else answer.text

    return FunctionTool(
        name=definition["name"],
        description=definition["description"],
        params_json_schema=definition["input_schema"],
        on_invoke_tool=call,
        strict_json_schema=False,
    )
