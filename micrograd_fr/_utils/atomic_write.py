"""Atomic file replacement, so that a failure never leaves a partly written file."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

type PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Write `content` to a temporary file, then rename that file to `path`.

    Args:
        path: The file to create or replace. An existing file keeps its permissions.
        content: The bytes to write.

    Raises:
        FileNotFoundError: If the parent directory does not exist.
        IsADirectoryError: If `path` is a directory.
        PermissionError: If `path` or its directory is read-only.
        OSError: If writing fails. An existing file is then unchanged.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: create the directory {target.parent} first.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a directory. Add a file name.")
    # A rename needs only the directory's permission, so it would replace a read-only file.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        message = "The file is read-only. Make it writable, or choose another path"
        raise PermissionError(errno.EACCES, message, os.fspath(path))
    # A rename is atomic only within one file system, so the temporary file is a sibling.
    temporary_path = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # the user's path
    finally:
        with suppress(OSError):
            temporary_path.unlink()
