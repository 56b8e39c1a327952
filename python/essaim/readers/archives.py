"""Unpack the logs in a `.tgz` or `.zip` archive, as COCO's and IOHprofiler's data are shared."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from essaim.readers.files import MAX_LOG_BYTES, check_size

_ARCHIVES = (".tgz", ".tar.gz", ".tar", ".tar.bz2", ".tar.xz", ".zip")
_LOGS = (".info", ".json", ".dat", ".tdat", ".txt", ".csv")
_MOST_UNPACKED_BYTES = 10 * MAX_LOG_BYTES


def stem_of(path: Path) -> str | None:
    """An archive's name without its ending; None if it is no archive."""
    ending = next((end for end in _ARCHIVES if path.name.lower().endswith(end)), None)
    return None if ending is None else path.name[: -len(ending)]


def unpack(path: Path, folder: Path) -> None:
    """Copy the files that may be logs into `folder`. Links, and names that leave it, are not."""
    total = 0
    try:
        for name, size, content in _members(path):
            place = PurePosixPath(name.replace("\\", "/"))
            # A colon starts a drive on Windows, and `._` the metadata that macOS adds.
            is_inside = not place.is_absolute() and ".." not in place.parts and ":" not in name
            if is_inside and place.suffix.lower() in _LOGS and not place.name.startswith("._"):
                total += size
                check_size(size, MAX_LOG_BYTES)
                check_size(total, _MOST_UNPACKED_BYTES)
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                with (folder / place).open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"it is not a readable archive ({error})") from None


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, entry.file_size, content
        return
    with tarfile.open(path) as tarred:
        for member in tarred:
            if member.isfile() and (stream := tarred.extractfile(member)) is not None:
                yield member.name, member.size, stream
