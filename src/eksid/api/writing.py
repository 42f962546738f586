"""Writes a file whole, or leaves what was there."""

import errno
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from eksid.api.errors import Failed, InvalidInput

_WRONG_PLACE = {
    errno.EEXIST: "Name a new file.",
    errno.EISDIR: "Name a file.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR), "Name a file in a folder that exists."),
    **dict.fromkeys((errno.EACCES, errno.EROFS), "Name a file in a folder that you may write to."),
}


def write_file(path: Path, data: bytes, *, replace: bool) -> None:
    """Writes the file. Raises `InvalidInput` for a wrong path, and `Failed` if the disk refuses."""
    try:
        if not (replace and path.exists()):
            _create(path, data)
        elif path.is_file():
            _replace(path.resolve(), data)
        else:  # a pipe or a device, which has nothing to keep
            path.write_bytes(data)
    except OSError as error:
        if fix := _WRONG_PLACE.get(error.errno or 0):
            raise InvalidInput(f"{path}: {error.strerror}. {fix}") from error
        raise Failed(f"Cannot write {path}: {error.strerror}. It is as it was.") from error


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".eksid-{uuid.uuid4().hex}")
    try:
        _create(draft, data, like=path)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _create(path: Path, data: bytes, like: Path | None = None) -> None:
    file = path.open("xb")
    try:
        with file:
            if like:
                shutil.copymode(like, path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now
    except BaseException:
        with suppress(OSError):
            path.unlink()
        raise
