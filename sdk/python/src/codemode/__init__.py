"""Code mode for AI agents: a model writes short programs that call your tools, in a sandbox."""

from ._blocking import BlockingCodeMode, BlockingConversation
from ._code_mode import Approval, CodeMode
from ._conversation import Conversation
from ._functions import Call, Tool, current_call
from ._program import CodeModeError
from ._results import Answer, Image, Result

__all__ = [
    "Answer",
    "Approval",
    "BlockingCodeMode",
    "BlockingConversation",
    "Call",
    "CodeMode",
    "CodeModeError",
    "Conversation",
    "Image",
    "Result",
    "Tool",
    "current_call",
]
