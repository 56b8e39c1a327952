"""The checkpoint format. It holds numbers and JSON only, so loading it runs no code.

    "essaim checkpoint\\n", format version (u32), length of the body (u64), SHA-256 of the body
    body: one line of JSON, then the sections whose lengths it lists

Numbers are little-endian. Everything but the last section, the state of the engines, is the same
in every release, which lets a release with other engines go on from the result so far.
The fields of `Saved` that have defaults may be absent.
"""

import base64
import glob
import hashlib
import json
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from essaim.arrays import Counts, Floats

_MAGIC = b"essaim checkpoint\n"
_FORMAT_VERSION = 1
_PREAMBLE = struct.Struct(f"<{len(_MAGIC)}sIQ32s")
# The largest search that the core accepts saves less than this.
_MAX_BODY_BYTES = 2**35
_MAX_HEADER_BYTES = 2**28
_ARRAYS = {"x": "<f8", "values": "<f8", "history_nfev": "<i8", "history_fun": "<f8"}
# These follow the others, in a file that has kept evaluations.
_KEPT_ARRAYS = {"kept_x": "<f8", "kept_fun": "<f8"}
_FIELDS = {
    "settings": dict,
    "seed": int,
    "nfev": int,
    "nit": int,
    "seconds": float,
    "equalities": list,
    "state_version": int,
}
_OPTIONAL_FIELDS = {
    "arguments": dict,
    "noise": float,
    "batch_size": int,
    "guards": list,
    "suspects": list,
}


@dataclass(frozen=True)
class Saved:
    """What a checkpoint holds.

    Attributes:
        values: `[f, c...]` at the best point `x`.
        arguments: The digest of each; None in a file of the first release.
        noise: The standard deviation of f at `x`.
        guards: The places of the constraints that have `keep_feasible`.
        suspects: Digests of the points on which a worker has died.
        witnesses: `[x..., f, c...]` for each of some other points, end to end.
        kept_x: The points of `keep_evaluations`, end to end. `kept_fun` has their values.
    """

    settings: dict[str, Any]
    seed: int
    nfev: int
    nit: int
    seconds: float
    equalities: list[bool]
    x: Floats
    values: Floats
    history_nfev: Counts
    history_fun: Floats
    state_version: int
    state: bytes
    arguments: dict[str, str | None] | None = None
    noise: float = 0.0
    batch_size: int | None = None
    guards: list[int] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)
    witnesses: Floats = field(default_factory=lambda: np.empty(0))
    kept_x: Floats = field(default_factory=lambda: np.empty(0))
    kept_fun: Floats = field(default_factory=lambda: np.empty(0))


def write_checkpoint(path: Path, saved: Saved) -> None:
    """Replace the file in one step, so that a crash leaves either the old one or the new."""
    arrays = _ARRAYS | _KEPT_ARRAYS if len(saved.kept_fun) else _ARRAYS
    sections = [getattr(saved, name).astype(kind).tobytes() for name, kind in arrays.items()]
    sections.append(saved.state)
    header = {name: getattr(saved, name) for name in _FIELDS | _OPTIONAL_FIELDS}
    header["witnesses"] = base64.b64encode(saved.witnesses.astype("<f8").tobytes()).decode()
    body = [json.dumps(header | {"sections": [len(s) for s in sections]}).encode() + b"\n"]
    body += sections
    digest = hashlib.sha256()
    for part in body:
        digest.update(part)
    preamble = _PREAMBLE.pack(_MAGIC, _FORMAT_VERSION, sum(map(len, body)), digest.digest())
    draft = _new_draft(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # There may be no file yet, or no modes on this disk.
                shutil.copymode(path, draft)
            file.writelines([preamble, *body])
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _new_draft(path: Path) -> Path:
    return path.with_name(f"{path.name}.{os.urandom(4).hex()}.saving")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs off `path`. The system frees the lock of a process that is killed."""
    lock_path = path.with_name(f"{path.name}.lock")
    # A soft lock would outlive a killed run, and refuse its resumption.
    lock = filelock.FileLock(lock_path, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(
            f"the checkpoint {path} is in use by another run: give each run its own path"
        ) from None
    except OSError:  # A read-only folder needs no lock, and some network disks have none.
        pass
    try:
        yield
    finally:
        if lock.is_locked:
            # While it is held, so that it is never another run's file. filelock does it on Windows.
            with suppress(OSError):
                lock_path.unlink()
            lock.release()


def prepare_folder(path: Path) -> None:
    """Fail now if `path` cannot be written, and clear away the drafts of killed processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _new_draft(path).touch()
    for draft in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 8}.saving"):
        draft.unlink(missing_ok=True)


def read_checkpoint(path: Path) -> Saved:
    """Raises `ValueError`, with the rest of a sentence about the file, unless it is whole."""
    with path.open("rb") as file:
        preamble = file.read(_PREAMBLE.size)
        if not _MAGIC.startswith(preamble[: len(_MAGIC)]):
            raise ValueError("is not an essaim checkpoint")
        if len(preamble) < _PREAMBLE.size:
            raise ValueError("is cut short" if preamble else "is empty")
        _, version, length, digest = _PREAMBLE.unpack(preamble)
        if version > _FORMAT_VERSION:
            raise ValueError(f"has format {version}, which needs a later release of essaim")
        stored = os.fstat(file.fileno()).st_size - _PREAMBLE.size
        if stored < length:
            raise ValueError("is cut short")
        if version < 1 or stored > min(length, _MAX_BODY_BYTES):
            raise ValueError("is damaged")
        body = file.read()
    if hashlib.sha256(body).digest() != digest:
        raise ValueError("is damaged: its checksum is wrong")
    try:
        return _parse(body)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError("is damaged") from error


def _parse(body: bytes) -> Saved:
    start = body.index(b"\n", 0, _MAX_HEADER_BYTES) + 1
    header = json.loads(body[:start])
    fields = {name: header[name] for name in _FIELDS}
    fields |= {name: header[name] for name in _OPTIONAL_FIELDS if header.get(name) is not None}
    for name, value in fields.items():
        kind: Any = (_FIELDS | _OPTIONAL_FIELDS)[name]
        is_count = name in _FIELDS and kind in (int, float)
        if type(value) is not kind or (is_count and not 0 <= value < 2**64):
            raise ValueError(f"{name} is out of form")
    witnesses = base64.b64decode(header.get("witnesses", ""), validate=True)
    fields["witnesses"] = np.frombuffer(witnesses, "<f8").astype("f8")
    *lengths, state_length = header["sections"]
    arrays = _ARRAYS | _KEPT_ARRAYS if len(lengths) > len(_ARRAYS) else _ARRAYS
    for (name, dtype), length in zip(arrays.items(), lengths, strict=True):
        fields[name] = np.frombuffer(body[start : start + length], dtype).astype(dtype[1:])
        start += length
    saved = Saved(**fields, state=body[start:])
    if (
        len(saved.state) != state_length
        or len(saved.history_nfev) != len(saved.history_fun)
        or len(saved.kept_x) != len(saved.kept_fun) * len(saved.x)
        or any(type(flag) is not bool for flag in saved.equalities)
        or any(type(suspect) is not str for suspect in saved.suspects)
        or (saved.nfev and len(saved.values) != 1 + len(saved.equalities))
    ):
        raise ValueError("the sections disagree")
    return saved
