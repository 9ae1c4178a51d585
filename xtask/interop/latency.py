"""Prints median milliseconds: a cell by plain MCP, the same by the library, and one function call."""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Awaitable, Callable

from codemode import CodeMode
from mcp import ClientSession, StdioServerParameters, stdio_client

CALLS = 100


def double(n: int) -> int:
    return 2 * n


async def median(rounds: int, *works: Callable[[], Awaitable[object]]) -> list[float]:
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times):
            start = time.perf_counter()
            await work()
            taken.append((time.perf_counter() - start) * 1000)
    return [statistics.median(taken) for taken in times]


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args=["serve", "--workspace", "."])
    async with (
        stdio_client(server) as streams,
        ClientSession(*streams) as direct,
        CodeMode([double]) as codemode,
    ):
        await direct.initialize()
        many = f"let sum = 0; for (let n = 0; n < {CALLS}; n++) sum += await tools.double({{ n }}); return sum"
        assert (await codemode.exec(many)).value == CALLS * (CALLS - 1)
        cells = await median(
            500,
            lambda: direct.call_tool("exec", {"code": "return 1"}),
            lambda: codemode.exec("return 1"),
        )
        [calls] = await median(15, lambda: codemode.exec(many))
        print(json.dumps([*cells, calls / CALLS]))


asyncio.run(main())
