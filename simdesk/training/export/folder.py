"""Writes an export to disk, in Hugging Face's image folder layout: `metadata.jsonl` and `images/`.

The export is first written to a hidden draft folder, and is moved into place only when it is complete. So an earlier
export is replaced entirely or not at all.
"""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import xxhash

from simdesk.core.errors import InputError
from simdesk.core.io.files import MEGABYTE
from simdesk.core.io.output_kinds import SLICES
from simdesk.core.io.outputs import (
    first_available,
    inherit_access,
    is_available,
    is_folder_available,
    reporting_write_errors,
)
from simdesk.process.scope import ProcessScope
from simdesk.training.export.chat import ChatMessage
from simdesk.training.export.rows import SliceRow

ROWS_FILE, IMAGES_FOLDER = "metadata.jsonl", "images"
_SUFFIXES = {"image/png": "png", "image/gif": "gif", "image/webp": "webp", "image/bmp": "bmp", "image/tiff": "tiff"}
_HEAD_BYTES = 2 * MEGABYTE
"""Rows keep their order up to this size, which is well within what `datasets` reads to infer the fields' types."""


class ExportDraft:
    """An export that is being written to the temporary `folder`, and will be moved to `out`."""

    def __init__(self, folder: Path, out: Path) -> None:
        self.folder = folder
        self.image_count = self.long_row_count = 0
        self._out = out
        self._image_paths: dict[str, str] = {}
        (folder / IMAGES_FOLDER).mkdir()

    def store_image(self, data: bytes, media_type: str) -> str:
        """Saves an image, and returns its path relative to the export.

        The file is named after the hash of its bytes. So episodes share it, and the previous export's rows stay valid
        until the new rows replace them.
        """
        preferred = f"{xxhash.xxh3_128_hexdigest(data)}.{_SUFFIXES.get(media_type, 'jpg')}"
        if preferred not in self._image_paths:
            # The user may have edited an image of the previous export in place, and that file must not be replaced.
            file = first_available(
                self._out / IMAGES_FOLDER / preferred,
                lambda path: not os.path.lexists(path) or _is_exported_image(path),
            )
            self._image_paths[preferred] = f"{IMAGES_FOLDER}/{file.name}"
            (self.folder / IMAGES_FOLDER / file.name).write_bytes(data)
            self.image_count += 1
        return self._image_paths[preferred]

    def write_rows(self, rows: Iterable[SliceRow]) -> None:
        """Writes the rows as JSON Lines.

        Loaders infer a field's type from the first rows. So a row that is the first to fill a field is moved up to the
        start of the file.
        """
        unfilled = {*SliceRow.__struct_fields__, *ChatMessage.__struct_fields__}
        with (self.folder / ROWS_FILE).open("wb") as head, tempfile.TemporaryFile(dir=self.folder) as rest:
            for row in rows:
                line = msgspec.json.encode(row) + b"\n"
                newly_filled = {name for name in unfilled if _is_filled(row, name)}
                unfilled -= newly_filled
                if len(line) > MEGABYTE:
                    self.long_row_count += 1
                destination = head if newly_filled or head.tell() < _HEAD_BYTES else rest
                destination.write(line)
            rest.seek(0)
            shutil.copyfileobj(rest, head)


def _is_filled(row: SliceRow, name: str) -> bool:
    """Whether that field, of the row or of one of its messages, is neither None nor an empty sequence."""
    structs = [row] if name in SliceRow.__struct_fields__ else row.messages
    return any(getattr(struct, name) not in (None, [], ()) for struct in structs)


@contextmanager
def open_draft(out: Path) -> Iterator[ExportDraft]:
    """Yields a draft, and moves it into `out` if the block ends without an error. Otherwise `out` is unchanged."""
    with reporting_write_errors(out):
        if not is_folder_available(out):
            raise InputError("is a file, and --out needs a folder", out)
        if not can_hold_an_export(out):
            raise InputError("holds other things than an export; give --out a new or an empty folder", out)
        is_new = not out.exists()
        out.mkdir(parents=True, exist_ok=True)
        try:
            with ProcessScope(out, ".draft-") as scope:
                yield ExportDraft(scope.folder, out)
                with _locked(out):
                    _publish(scope.folder, out)
        finally:
            if is_new and not any(out.iterdir()):
                out.rmdir()


def can_hold_an_export(out: Path) -> bool:
    """Whether `out` is new, empty or an earlier export.

    Symbolic links in it are refused, because they are the user's and may lead to another export.
    """
    if (
        not (is_folder_available(out) and is_folder_available(out / IMAGES_FOLDER))
        or (out / IMAGES_FOLDER).is_symlink()
    ):
        return False
    if os.path.lexists(out / ROWS_FILE):
        # The file may be replaced only if it holds the rows of an earlier export.
        return is_available(out / ROWS_FILE, SLICES)
    # A first export that was killed while moving its files leaves some images and no rows. That is accepted.
    foreign_paths = [path for path in out.glob("[!.]*") if path.name != IMAGES_FOLDER or not path.is_dir()]
    foreign_paths += [path for path in out.glob(f"{IMAGES_FOLDER}/*") if not _is_exported_image(path)]
    return not foreign_paths


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder, because a concurrent export would delete this one's new images as stale."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Not every file system has locks.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _publish(draft: Path, out: Path) -> None:
    """Moves the draft's images and then its rows into `out`, and deletes the images that are no longer used."""
    (out / IMAGES_FOLDER).mkdir(exist_ok=True)
    stale = set((out / IMAGES_FOLDER).iterdir())
    # A new image gets the same permissions as the rows that refer to it.
    rows_access = (out / ROWS_FILE if (out / ROWS_FILE).exists() else draft / ROWS_FILE).stat()
    for file in [*(draft / IMAGES_FOLDER).iterdir(), draft / ROWS_FILE]:
        target = out / file.relative_to(draft)
        inherit_access(file, target.stat() if target.exists() else rows_access)
        file.replace(target)
        stale.discard(target)
    for file in filter(_is_exported_image, stale):
        file.unlink()


def _is_exported_image(file: Path) -> bool:
    """Whether the file is named after the hash of its content.

    The form of the name is not enough, because the user's own images may be named after some other hash.
    """
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as data:
        digest = hashlib.file_digest(data, xxhash.xxh3_128).hexdigest()
    # `store_image` adds a number if a file of the user's has the plain name.
    return bool(re.fullmatch(rf"{digest}(-\d+)?", file.stem))
