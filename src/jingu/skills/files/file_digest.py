"""Looks inside archives, office files, PDFs and PNGs, so that they can be compared without their timestamps."""

from __future__ import annotations

import gzip
import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

MAX_UNPACKED_BYTES = 64 << 20
_MAX_PARTS = 20_000
_MAX_NESTING = 3

Part = tuple[str, bytes]
"""A member's name and content."""

_OFFICE_METADATA = ("docProps/core.xml", "meta.xml")
_OFFICE_TIMES = re.compile(
    rb"(<(?:dcterms:created|dcterms:modified|cp:lastPrinted|meta:creation-date|dc:date)\b[^<>]*>)[^<]*"
)
_PDF_STREAM = re.compile(rb"(?<=>>)\s{0,8}stream\r?\n")
_PDF_VOLATILE = re.compile(
    rb"/(?:CreationDate|ModDate) ?(?:\([^()]{0,200}+\)|<[0-9A-Fa-f]{0,200}+>)"
    rb"|\(D:\d{14}[^()]{0,20}\)"
    rb"|/ID\s{0,8}\[(?:\s{0,8}(?:<[0-9A-Fa-f]{0,128}+>|\((?:[^\\()]|\\[^/]){0,128}+\))){2}\s{0,8}\]"
    rb"|(?:xmp:(?:Create|Modify|Metadata)Date|xmpMM:(?:Document|Instance)ID)(?:>[^<]{0,100}|=\"[^\"]{0,100}\")"
    # The random tag of an embedded font, and the lengths and offsets that move with all of the above.
    rb"|/[A-Z]{6}\+|/Length \d+|\n\d{10} \d{5} [nf]|startxref\s{1,8}\d+",
    re.DOTALL,
)
_PNG_TIME_KEYS = (b"Creation Time\0", b"date:")


class _TooComplex(Exception):
    """Unpacking would pass the limits."""


def unpack(data: bytes) -> tuple[list[Part], str | None]:
    """Returns a container's parts, and a hash of them that leaves out what differs on every run.

    The hash is None if the format is unknown, or the file is damaged or too large to unpack whole.
    """
    if _reader_for(data) is None:
        return [], None
    parts: list[Part] = []
    try:
        parts.extend(_Unpacker().leaves("", data, 0))
    except Exception:  # noqa: BLE001 - the readers raise many kinds of error on damaged files
        return parts, None
    digest = hashlib.sha256()
    # The sort is stable, so the parts of one PDF or image keep their order.
    for name, content in sorted(parts, key=lambda part: part[0]):
        digest.update(f"{name!a} {len(content)}\n".encode())
        digest.update(content)
    return parts, digest.hexdigest()


class _Unpacker:
    """Counts the bytes and parts of one file, nested containers included."""

    def __init__(self) -> None:
        self.room, self._parts = MAX_UNPACKED_BYTES, 0

    def leaves(self, path: str, data: bytes, depth: int) -> Iterator[Part]:
        reader = _reader_for(data) if depth < _MAX_NESTING else None
        if reader is None:
            yield path, data
            return
        # The kind counts too: a zip and a tar with the same members are different files.
        yield path, reader.__name__.encode()
        for name, content in reader(data, self):
            self._parts += 1
            if self._parts > _MAX_PARTS:
                raise _TooComplex
            if name or content:
                yield from self.leaves(f"{path}/{name}", content, depth + 1)

    def read(self, stream: IO[bytes] | gzip.GzipFile) -> bytes:
        with stream:
            return self.count(stream.read(self.room + 1))

    def count(self, content: bytes) -> bytes:
        self.room -= len(content)
        if self.room < 0:
            raise _TooComplex
        return content


def _reader_for(data: bytes) -> Callable[[bytes, _Unpacker], Iterator[Part]] | None:
    if data[257:263] in (b"ustar\0", b"ustar "):
        return _tar
    starts = {b"PK\x03\x04": _zip, b"\x1f\x8b\x08": _gzip, b"%PDF-": _pdf, b"\x89PNG\r\n\x1a\n": _png}
    return next((reader for start, reader in starts.items() if data.startswith(start)), None)


def _zip(data: bytes, unpacker: _Unpacker) -> Iterator[Part]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            # `zipfile` puts no bound on what the other methods expand to.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _TooComplex
            content = unpacker.read(archive.open(member))
            if member.filename in _OFFICE_METADATA:
                content = _OFFICE_TIMES.sub(rb"\1", content)
            yield member.filename, content


def _gzip(data: bytes, unpacker: _Unpacker) -> Iterator[Part]:
    yield "", unpacker.read(gzip.GzipFile(fileobj=io.BytesIO(data)))


def _tar(data: bytes, unpacker: _Unpacker) -> Iterator[Part]:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            stream = archive.extractfile(member) if member.isfile() else None
            yield (
                member.name,
                unpacker.read(stream) if stream else member.type + ascii(member.linkname).encode(),
            )


def _pdf(data: bytes, unpacker: _Unpacker) -> Iterator[Part]:
    position = len(b"%PDF-")
    while (start := _PDF_STREAM.search(data, position)) and (end := data.find(b"endstream", start.end())) > 0:
        before, stream = data[position : start.start()], data[start.end() : end]
        header = before.rpartition(b" obj")[2]
        yield "", _PDF_VOLATILE.sub(b"", before)
        position = end
        if b"/XRef" in header:
            continue
        # A stream that is encoded in another way is compared as it is.
        with suppress(zlib.error):
            if b"/FlateDecode" in header:
                stream = unpacker.count(zlib.decompressobj().decompress(stream, unpacker.room + 1))
        yield "", _PDF_VOLATILE.sub(b"", stream) if b"/ObjStm" in header or b"/Metadata" in header else stream
    yield "", _PDF_VOLATILE.sub(b"", data[position:])


def _png(data: bytes, unpacker: _Unpacker) -> Iterator[Part]:
    position = 8
    while position < len(data):
        end = position + 8 + int.from_bytes(data[position : position + 4])
        kind, content = data[position + 4 : position + 8], data[position + 8 : end]
        is_time = kind == b"tIME" or (
            kind in (b"tEXt", b"iTXt", b"zTXt") and content.startswith(_PNG_TIME_KEYS)
        )
        yield "", b"" if is_time else kind + content
        position = end + 4
