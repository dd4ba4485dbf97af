"""Reading the documents of a request in a child process, under caps on memory and time.

A child is a new interpreter that does one job after another. Each message is its length and a compressed pickle.
"""

import asyncio
import copy
import fcntl
import os
import pickle
import resource
import signal
import socket
import struct
import subprocess
import sys
import traceback
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import zstandard

from ...catalog.errors import Forbidden, Invalid, LimitReached
from ...catalog.roles import PUBLISHERS_TIME, Account, Action, may
from ...db.connections.pool import current_client
from ..files.documents import MEGABYTE

# Unpickling this much text takes the server a millisecond or so.
PIECE_BYTES = 128 * 1024
_ITEMS_IN_A_PIECE = 100
# What the server holds of one job's pieces, compressed.
MOST_RETURNED = 32 * MEGABYTE
# A child that has been sent this much is replaced, so that what it has not freed counts against no later job.
_RETIRED_AFTER = 8 * MEGABYTE
# A third of a busy process's share of a core. With much less, honest documents time out on a busy machine.
_NICENESS = 5
_HEAD = struct.Struct("!BQ")

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ReadingLimits:
    """`memory` is a child's address space in MiB, of which Python and the readers take about 70."""

    memory: int = 256
    seconds: float = 20
    processes: int = 2


class _Kind(IntEnum):
    JOB = 0
    PIECE = 1
    QUESTION = 2
    ANSWER = 3
    DONE = 4
    FAILED = 5


def _message(kind: _Kind, value: object) -> bytes:
    packed = zstandard.compress(pickle.dumps(value), 1)
    return _HEAD.pack(kind, len(packed)) + packed


def _unpacked(packed: bytes) -> Any:
    return pickle.loads(zstandard.decompress(packed))


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


class Pieces:
    """What a job has sent. It stays compressed, and each piece is unpacked in its own turn of the event loop."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []

    def append(self, packed: bytes) -> None:
        self._packed.append(packed)

    async def __aiter__(self) -> AsyncIterator[Any]:
        for packed in self._packed:
            yield _unpacked(packed)
            await asyncio.sleep(0)


class Parent:
    """The server, as a job sees it."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._incoming = channel, channel.makefile("rb")

    def send(self, piece: object) -> None:
        self.tell(_Kind.PIECE, piece)

    def send_in_lists(self, items: Iterable[object]) -> None:
        for piece in batches(items, _ITEMS_IN_A_PIECE):
            self.send(piece)

    def ask_for_suites(self) -> Iterable[Iterable[str]]:
        self.tell(_Kind.QUESTION, None)
        suites: Iterable[Iterable[str]] = self.receive()
        return suites

    def tell(self, kind: _Kind, value: object) -> None:
        self._channel.sendall(_message(kind, value))

    def receive(self) -> Any:
        if not (head := self._incoming.read(_HEAD.size)):
            raise SystemExit
        return _unpacked(self._incoming.read(_HEAD.unpack(head)[1]))


# A function at the top of a module, which the child finds by its name.
Job: TypeAlias = Callable[[Parent, T], None]
# The rows of `known_suites_sql`, given the pieces so far.
FetchSuites: TypeAlias = Callable[[Pieces], Awaitable[Iterable[Iterable[str]]]]


async def _no_suites(pieces: Pieces) -> Iterable[Iterable[str]]:
    return ()


class ReadingProcesses:
    """One for each worker. Children start when they are first needed, and end with this object."""

    def __init__(self, limits: ReadingLimits = ReadingLimits()) -> None:
        self._limits = limits
        self._idle: list[_Child] = []
        self._places = asyncio.Semaphore(limits.processes)
        self._turn_of = weakref.WeakValueDictionary[str, asyncio.Lock]()

    def serving(self, caller: Account | None) -> "ReadingProcesses":
        """The same processes, with the time that this caller may take."""
        same = copy.copy(self)
        if may(caller, Action.PUBLISH):
            same._limits = replace(self._limits, seconds=self._limits.seconds * PUBLISHERS_TIME)
        return same

    async def run(self, job: Job[T], given: T, fetch_suites: FetchSuites = _no_suites) -> Pieces:
        """A client's jobs queue behind each other, so only its first waits among those of other clients."""
        async with self._turn_of.setdefault(current_client.get(), asyncio.Lock()), self._places:
            child = self._take_child()
            try:
                pieces = await self._within_limits(child.run(job, given, fetch_suites))
            except BaseException:
                child.end()
                raise
            if child.bytes_sent < _RETIRED_AFTER:
                self._idle.append(child)
            else:
                child.end()
            return pieces

    def _take_child(self) -> "_Child":
        self._idle[:] = [child for child in self._idle if child.process.poll() is None]
        return self._idle.pop() if self._idle else _Child(self._limits.memory)

    async def _within_limits(self, work: Awaitable[Pieces]) -> Pieces:
        try:
            async with asyncio.timeout(self._limits.seconds):
                return await work
        except TimeoutError:
            raise _too_much(
                f"takes more than {self._limits.seconds:g} s (KERNELRANK_MAX_READING_TIME)"
            ) from None
        except MemoryError:
            raise _too_much(
                f"takes more than {self._limits.memory} MiB of memory (KERNELRANK_MAX_READING_MEMORY)"
            ) from None


def _too_much(cause: str) -> LimitReached:
    return LimitReached(f"Reading these documents {cause}. Send fewer or smaller ones.", field="documents")


class _Child:
    def __init__(self, memory: int) -> None:
        self.bytes_sent = 0
        self._channel, theirs = socket.socketpair()
        self._channel.setblocking(False)
        # The jobs' modules are loaded before the child lowers its priority and caps its memory.
        code = f"from {__package__} import check, preview, reading_process as r; r.serve({theirs.fileno()}, {memory})"
        with theirs:
            # Not multiprocessing, which would run the main script of whoever uses `Service` again.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                # Ctrl-C is the server's to handle. A new session would undo the niceness, where Linux groups by it.
                process_group=0,
            )
        self._finalize = weakref.finalize(self, _kill_and_reap, self.process, self._channel)

    def end(self) -> None:
        self.process.kill()
        # In a thread, for a process of low priority can take long to go.
        asyncio.get_running_loop().run_in_executor(None, self._finalize)

    async def run(self, job: Job[T], given: T, fetch_suites: FetchSuites) -> Pieces:
        pieces, returned = Pieces(), 0
        await self._tell(_Kind.JOB, (job, given))
        while True:
            kind, size = _HEAD.unpack(await self._receive(_HEAD.size))
            if (returned := returned + size) > MOST_RETURNED:
                raise _too_much(f"gives more than {MOST_RETURNED // MEGABYTE} MiB of results")
            packed = await self._receive(size)
            match kind:
                case _Kind.PIECE:
                    pieces.append(packed)
                    await asyncio.sleep(0)
                case _Kind.QUESTION:
                    await self._tell(_Kind.ANSWER, [tuple(row) for row in await fetch_suites(pieces)])
                case _Kind.FAILED:
                    raise _unpacked(packed)
                case _:
                    return pieces

    async def _tell(self, kind: _Kind, value: object) -> None:
        message = await asyncio.to_thread(_message, kind, value)
        self.bytes_sent += zstandard.frame_content_size(message[_HEAD.size :])
        try:
            await asyncio.get_running_loop().sock_sendall(self._channel, message)
        except ConnectionError:
            raise MemoryError from None

    async def _receive(self, size: int) -> bytes:
        """Compiled libraries abort where they can't allocate, so a child that vanishes ran out of memory."""
        received = bytearray()
        while len(received) < size:
            try:
                part = await asyncio.get_running_loop().sock_recv(self._channel, size - len(received))
            except ConnectionError:
                part = b""
            if not part:
                raise MemoryError
            received += part
        return bytes(received)


def _kill_and_reap(process: "subprocess.Popen[bytes]", channel: socket.socket) -> None:
    with process, channel:
        process.kill()


def serve(descriptor: int, memory: int) -> None:
    """The child's main function: it sets its own limits, and then does the jobs that it is sent."""
    # Only the parent holds the other end of stdin. When that closes, SIGIO ends this process whatever it is doing.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses any such limit.
    if sys.platform == "linux":
        inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
        cap = min({memory * MEGABYTE, inherited} - {resource.RLIM_INFINITY})
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    parent = Parent(socket.socket(fileno=descriptor))
    while True:
        failure = _failure_of_next_job(parent)
        parent.tell(_Kind.FAILED if failure else _Kind.DONE, failure)


def _failure_of_next_job(parent: Parent) -> Exception | None:
    """As a new error, which can be pickled and holds on to none of the job's memory."""
    try:
        job, given = parent.receive()
        job(parent, given)
    except MemoryError:
        return MemoryError()
    except Forbidden as error:
        return Forbidden(str(error), field=error.field)
    except Invalid as error:
        return Invalid(str(error), field=error.field)
    except Exception:
        return RuntimeError(f"The reading process failed:\n{traceback.format_exc()}")
    return None
