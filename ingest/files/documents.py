"""A document as text, whatever its compression and encoding."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

import chardet
import zstandard

from ...catalog.errors import Invalid
from ..items import Place, Problem
from ..options import ReadOptions, Suggestion

MEGABYTE = 2**20
_CHUNK = 2**16
_ALWAYS_EXPANDED = 8 * MEGABYTE
# Four bytes of zstd can stand for 128 KiB, and the decompressor takes no limit on its output.
_ZSTD_CHUNK = 256
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DETECTED_FROM = 8 * MEGABYTE


@dataclass(frozen=True, slots=True)
class SizeLimits:
    """`whole` bounds what must be held in memory at once: one line, or a document that isn't in lines."""

    decompressed: int = 16 * 1024 * MEGABYTE
    expansion: int = 200
    whole: int = 64 * MEGABYTE
    yaml: int = 4 * MEGABYTE


class Unreadable(Invalid):
    """The rest of a document can't be read. This refuses the import, because the lost records can't be listed."""

    def __init__(self, place: Place, message: str, *suggestions: Suggestion) -> None:
        self.problem = Problem(place, message, suggestions)
        super().__init__(str(self.problem))


@dataclass(frozen=True)
class Document:
    """It can be read any number of times. Without an `encoding`, one is detected."""

    name: str
    open: Callable[[], BinaryIO]
    limits: SizeLimits = SizeLimits()
    found_in_folder: bool = False
    encoding: str | None = None
    # Those for this document alone, which win over the import's.
    options: ReadOptions | None = None
    # Those of `kernelrank.toml`, which apply only where the format can use them.
    defaults: ReadOptions | None = None

    @staticmethod
    def at(path: Path, name: str | None = None) -> "Document":
        printable = os.fsencode(path).decode(errors="replace")
        return Document(name or printable, lambda: path.open("rb"))

    @staticmethod
    def holding(name: str, text: str, limits: SizeLimits = SizeLimits()) -> "Document":
        """It can be pickled."""
        return Document(name, partial(_as_file, text), limits, encoding="utf-8")

    @cached_property
    def codec(self) -> str:
        """Python's name for the given or detected encoding."""
        try:
            "".encode(encoding := self.encoding or self._detected_encoding())
        except (LookupError, ValueError):
            raise Unreadable(Place(self.name), f"{self.encoding!r} is not the name of an encoding.") from None
        return codecs.lookup(encoding).name

    @property
    def encoding_warning(self) -> str | None:
        """Nearly any bytes are valid Windows-1252, so detecting it proves little."""
        if self.encoding or self.codec != "cp1252":
            return None
        return f"{self.name} is not UTF-8, and was read as Windows-1252. Check its names, or give --encoding."

    @cached_property
    def head(self) -> str:
        """Enough of the start to tell the format by, even where it isn't text."""
        head = ""
        with closing(self._decoded(errors="replace")) as pieces:
            while len(head) < _CHUNK and (piece := next(pieces, None)) is not None:
                head += piece
        return head[:_CHUNK]

    def text(self, limit: int | None = None) -> str:
        limit, pieces, size = limit or self.limits.whole, [], 0
        for piece in self._decoded():
            if (size := size + len(piece)) > limit:
                raise self._too_large("a document of this format", limit, "Split it, or write JSON lines.")
            pieces.append(piece)
        return "".join(pieces)

    def lines(self) -> Iterator[str]:
        """Each ends in "\\n", except perhaps the last."""
        pending: list[str] = []
        size = 0
        for piece in self._decoded():
            *ended, rest = piece.split("\n")
            if ended:
                ended[0], pending, size = "".join((*pending, ended[0])), [], 0
                yield from [line + "\n" for line in ended]
            pending.append(rest)
            if (size := size + len(rest)) > self.limits.whole:
                raise self._too_large("one line", self.limits.whole, "Write one record on each line.")
        if size:
            yield "".join(pending)

    def _too_large(self, what: str, limit: int, remedy: str) -> Unreadable:
        return Unreadable(Place(self.name), f"{what} may hold at most {limit / MEGABYTE:g} MiB. {remedy}")

    def _detected_encoding(self) -> str:
        start = bytearray()
        # A damaged archive is reported when the reader reaches the damage.
        with suppress(Unreadable), closing(self._decompressed()) as chunks:
            while len(start) <= _DETECTED_FROM and (chunk := next(chunks, None)):
                start += chunk
        found = chardet.detect(
            start, max_bytes=_DETECTED_FROM, include_encodings=_ENCODINGS, no_match_encoding=None
        )
        return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])

    def _decoded(self, errors: str = "strict") -> Generator[str, None, None]:
        codec = codecs.getincrementaldecoder("utf-8-sig" if self.codec == "utf-8" else self.codec)
        decoder = io.IncrementalNewlineDecoder(codec(errors), translate=True)
        line = 1
        try:
            for chunk in self._decompressed():
                piece = decoder.decode(chunk)
                line += piece.count("\n")
                yield piece
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            message = f"this is not {self.codec.upper()} text. Save it as UTF-8, or name its encoding with --encoding."
            raise Unreadable(Place(self.name, line), message) from None

    def _decompressed(self) -> Generator[bytes, None, None]:
        try:
            with self.open() as file:
                size = 0
                for chunk in _chunks_of(file):
                    size += len(chunk)
                    if size > self.limits.decompressed:
                        raise self._too_large("a file, decompressed,", self.limits.decompressed, "Split it.")
                    if size > max(_ALWAYS_EXPANDED, file.tell() * self.limits.expansion):
                        raise Unreadable(
                            Place(self.name),
                            f"the archive expands more than {self.limits.expansion} times. "
                            "If that is meant, decompress it first.",
                        )
                    yield chunk
        except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
            cause = "truncated" if isinstance(error, EOFError) else f"damaged ({error})"
            raise Unreadable(
                Place(self.name, path=f"after {size:,} bytes"), f"the archive is {cause}. Fetch it again."
            ) from None
        except OSError as error:
            raise Unreadable(Place(self.name), f"can't be read: {error.strerror or error}.") from None


def _as_file(text: str) -> BinaryIO:
    return io.BytesIO(text.encode(errors="surrogatepass"))


def _chunks_of(file: BinaryIO) -> Iterator[bytes]:
    magic = file.read(4)
    file.seek(0)
    if magic == b"\x28\xb5\x2f\xfd" or (magic[1:] == b"\x2a\x4d\x18" and magic[0] >> 4 == 5):
        return _zstd_chunks(file)
    source = gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file
    return iter(lambda: source.read(_CHUNK), b"")


def _zstd_chunks(file: BinaryIO) -> Iterator[bytes]:
    """The library's stream reader ends quietly at a truncation, so frames are followed here."""
    frame = zstandard.ZstdDecompressor().decompressobj()
    while data := (frame.unused_data if frame.eof else b"") or file.read(_ZSTD_CHUNK):
        if frame.eof:
            frame = zstandard.ZstdDecompressor().decompressobj()
        if chunk := frame.decompress(data):
            yield chunk
    if not frame.eof:
        raise EOFError
