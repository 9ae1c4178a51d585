"""Prints the functions that a short session runs, in the order in which to link them.

Usage: hot_functions.py PROGRAM MOCK_SERVER

Each function gets a breakpoint, which is taken out when it is first hit. For x86-64 Linux.
"""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

PLAIN_CELLS = ["return 1", "return (await MCP.m.echo({ n: 1 })).value"]
OTHER_CELLS = [
    "interface Row { id: number } const rows: Row[] = [{ id: 1 }]; return rows as Row[]",
    "return Promise.all(['a', 'b'].map(text => MCP.m.say({ text })))",
    """const { rows } = (await MCP.m.rows({ count: 3 })).value;
    text(`${rows.length} rows`);
    return JSON.parse(JSON.stringify(rows)).filter(Boolean).sort((a, b) => a.id - b.id)""",
    "await yield_control(); return MCP.$search('say')",
]
# The groups, in their order.
EVERY_WORKER, SOME_WORKERS, TEMPLATE, HOST = range(4)

TRACEME, PEEKUSER, POKEUSER, CONT, DETACH, SETOPTIONS = 0, 3, 6, 7, 17, 0x4200
FOLLOW_ALL_AND_KILL_AT_EXIT = 0x10001E
EXEC_EVENT = 4
ANY_THREAD = 0x40000000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = 0xCC
MAX_NAME_LENGTH = 120

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


def functions(program: Path) -> tuple[dict[int, str], Counter[str]]:
    """Each function's name by its address, and the size of all that share a name.

    A name loses its hashes, which change with each build, and so becomes the start of a glob.
    """
    names: dict[int, str] = {}
    sizes: Counter[str] = Counter()
    symbols = subprocess.check_output(["nm", "--print-size", program], text=True)
    for address, size, symbol in re.findall(r"^(\w+) (\w+) [tT] (\S+)$", symbols, re.MULTILINE):
        name = re.sub(r"(?<=17h)[0-9a-f]{16}E.*|\.(llvm\.)?\d+$", "", symbol)[:MAX_NAME_LENGTH]
        if name.startswith("_R"):
            name = re.sub(r"Cs[0-9A-Za-z]{10,11}_", "Cs*_", name)
        names[int(address, 16)] = name
        sizes[name] += int(size, 16)
    return names, sizes


class Tracer:
    def __init__(self, program: Path, names: dict[int, str]) -> None:
        self.program = program
        self.names = names
        self.worker_group = EVERY_WORKER
        self.groups: dict[str, int] = {}
        self.first_bytes: dict[int, bytes] = {}
        # By thread: where the program is loaded, and whose thread it is.
        self.bases: dict[int, int] = {}
        self.roles: dict[int, int] = {}

    def trace(self, host: int) -> None:
        os.waitpid(host, 0)
        ptrace(SETOPTIONS, host, 0, FOLLOW_ALL_AND_KILL_AT_EXIT)
        self.arm(host, HOST)
        ptrace(CONT, host, 0, 0)
        while True:
            thread, status = os.waitpid(-1, ANY_THREAD)
            if os.WIFSTOPPED(status):
                # A worker may be killed at any time.
                with suppress(OSError):
                    self.handle(thread, os.WSTOPSIG(status), status >> 16)
            elif thread == host:
                return

    def handle(self, thread: int, number: int, event: int) -> None:
        if event == EXEC_EVENT:
            if not self.program.samefile(f"/proc/{thread}/exe"):
                ptrace(DETACH, thread, 0, 0)
                return
            self.arm(thread, TEMPLATE)
        elif thread not in self.roles:
            self.meet(thread)
        elif number == signal.SIGTRAP and not event:
            self.hit(thread)
        is_ours = number in (signal.SIGTRAP, signal.SIGSTOP)
        ptrace(CONT, thread, 0, 0 if is_ours else number)

    def meet(self, thread: int) -> None:
        status = Path(f"/proc/{thread}/status").read_text()
        process, parent = map(int, re.findall(r"^(?:Tgid|PPid):\s+(\d+)", status, re.MULTILINE))
        if process == thread and self.roles[parent] == TEMPLATE:
            self.arm(thread, EVERY_WORKER)
            return
        origin = parent if process == thread else process
        self.bases[thread] = self.bases[origin]
        self.roles[thread] = self.roles[origin]

    def arm(self, thread: int, role: int) -> None:
        base = int(Path(f"/proc/{thread}/maps").read_text().split("-")[0], 16)
        self.bases[thread] = base
        self.roles[thread] = role
        first, last = min(self.names), max(self.names)
        with open(f"/proc/{thread}/mem", "r+b", buffering=0) as memory:
            code = bytearray(os.pread(memory.fileno(), last + 1 - first, base + first))
            for address in self.names:
                self.first_bytes.setdefault(address, bytes([code[address - first]]))
                code[address - first] = BREAKPOINT
            os.pwrite(memory.fileno(), code, base + first)

    def hit(self, thread: int) -> None:
        place = ptrace(PEEKUSER, thread, INSTRUCTION_POINTER, 0) - 1
        address = place - self.bases[thread]
        if address not in self.names:
            return
        with open(f"/proc/{thread}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), self.first_bytes[address], place)
        ptrace(POKEUSER, thread, INSTRUCTION_POINTER, place)
        role = self.roles[thread]
        group = self.worker_group if role == EVERY_WORKER else role
        name = self.names[address]
        self.groups[name] = min(group, self.groups.get(name, HOST))


def converse(gateway: subprocess.Popen[str], tracer: Tracer, done: threading.Event) -> None:
    assert gateway.stdin and gateway.stdout
    requests, replies = gateway.stdin, gateway.stdout

    def send(**message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=requests, flush=True)

    def ask(method: str, **params: object) -> dict:
        send(id=1, method=method, params=params)
        while "id" not in (reply := json.loads(replies.readline())):
            pass
        return reply["result"]

    def call(tool: str, **arguments: str) -> dict:
        return json.loads(ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"])

    with requests:
        client = {"name": "tracer", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        ask("tools/list")
        for group, cells in [(EVERY_WORKER, PLAIN_CELLS), (SOME_WORKERS, OTHER_CELLS)]:
            tracer.worker_group = group
            for code in cells:
                result = call("exec", code=code)
                while result["status"] == "waiting":
                    result = call("wait", runId=result["runId"])
                assert result["status"] == "completed", result
        done.set()


def main(program: Path, server: str) -> None:
    names, sizes = functions(program)
    tracer = Tracer(program, names)
    done = threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps({"mcpServers": {"m": {"command": server}}}))
        gateway = subprocess.Popen(
            [program, "serve", "--config", config],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"CODEMODE_STATE_DIR": folder},
            preexec_fn=lambda: ptrace(TRACEME, 0, 0, 0),  # noqa: PLW1509
        )
        threading.Thread(target=converse, args=(gateway, tracer, done), daemon=True).start()
        tracer.trace(gateway.pid)
    if not done.is_set():
        sys.exit("the session did not get to its end")
    # A generic function brings all of its copies along, so the large ones go last in their group.
    for name in sorted(tracer.groups, key=lambda it: (tracer.groups[it], sizes[it] > 8192, it)):
        print(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
