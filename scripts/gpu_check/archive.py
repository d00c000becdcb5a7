"""Folders as compressed files of bounded size, which grow without being compressed again.

An archive is a series of xz streams, each a tar of some files. `tar --extract --ignore-zeros` reads it.
"""

import io
import lzma
import os
import tarfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

MIB = 1 << 20
# Kernels resemble each other, so they shrink best together. Each stream takes one core.
STREAM_BYTES = 8 * MIB


def replace(path: Path, content: bytes) -> None:
    """A process that is killed meanwhile leaves the old file."""
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(content)
    partial.replace(path)


@dataclass
class Stream:
    content: bytes
    files: int


@dataclass
class Archive:
    path: Path
    folder: Path
    most_bytes: int
    # Which files stay if not all fit. A cache's newest are those of the work that is not finished.
    keeps: Literal["oldest", "newest"] = "newest"
    preset: int = 3
    # The files that are in the folder and did not fit.
    left_out: int = 0
    streams: list[Stream] = field(default_factory=list)
    known: set[Path] = field(default_factory=set)

    def restore(self) -> None:
        """Unpacks the archive, if there is one. What then lies in the folder is never added."""
        self.streams = extract(self.path, self.folder)
        self.known = set(self.files())

    def save(self) -> None:
        """Adds the folder's new files."""
        new = set(self.files()) - self.known
        if not new:
            return
        self.known |= new
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self.streams += pool.map(self.compress, self.grouped(new))
        while sum(len(stream.content) for stream in self.streams) > self.most_bytes:
            self.left_out += self.streams.pop(0 if self.keeps == "newest" else -1).files
        replace(self.path, b"".join(stream.content for stream in self.streams))

    def files(self) -> Iterator[Path]:
        """A name that starts with a dot is a file that its writer has not finished."""
        return (path for path in self.folder.rglob("*") if path.is_file() and not path.name.startswith("."))

    def grouped(self, paths: set[Path]) -> Iterator[list[Path]]:
        """Oldest first. A subfolder's files stay together, as the parts of a Triton kernel must."""
        entries: dict[Path, list[Path]] = {}
        for path in sorted(paths):
            entries.setdefault(path if path.parent == self.folder else path.parent, []).append(path)
        group = list[Path]()
        for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime_ns):
            if sum(path.stat().st_size for path in group) >= STREAM_BYTES:
                yield group
                group = []
            group += entries[entry]
        yield group

    def compress(self, paths: list[Path]) -> Stream:
        plain = io.BytesIO()
        with tarfile.open(fileobj=plain, mode="w", dereference=True) as tar:
            for path in paths:
                tar.add(path, str(path.relative_to(self.folder)))
        return Stream(lzma.compress(plain.getvalue(), preset=self.preset), len(paths))


def extract(path: Path, folder: Path) -> list[Stream]:
    folder.mkdir(parents=True, exist_ok=True)
    rest, streams = path.read_bytes() if path.exists() else b"", []
    while rest:
        decompressor = lzma.LZMADecompressor()
        try:
            with tarfile.open(fileobj=io.BytesIO(decompressor.decompress(rest))) as tar:
                # Python before 3.11.4 has no filters, and ignores this.
                tar.extraction_filter = getattr(tarfile, "data_filter", None)
                tar.extractall(folder)
                files = len(tar.getnames())
            if not decompressor.eof:
                raise EOFError("it is cut short")
        except (lzma.LZMAError, tarfile.TarError, EOFError) as error:
            raise OSError(f"{path} is damaged: {error}") from None
        streams.append(Stream(rest[: len(rest) - len(decompressor.unused_data)], files))
        rest = decompressor.unused_data
    return streams
