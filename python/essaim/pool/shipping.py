"""Pickle a task with the state of the user's modules that it reads.

cloudpickle sends a script's functions with their globals, but a module's by name alone. A worker
would import that module afresh, miss `model.CENTRE = 3`, and solve another problem. So the
variables that the task's code names, in the user's own modules and classes, travel beside it, and
a worker takes those whose values differ from its own.

A worker that had imported the module already may have been given its value on purpose, by an
executor's initializer or by `Client.run`. It keeps that value if the sender has not set one,
and refuses the task if both have.
"""

import ast
import importlib
import inspect
import io
import os
import pickle
import re
import reprlib
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from essaim.sameness import digest
from essaim.sameness.code import file_of, is_library, nested_code

_ABSENT = object()
# The system gives the start of a process only to about a second.
_CLOCK_SLACK_SECONDS = 2.0
# On a worker: the digest that each variable had in the last task to bring it here.
_received: dict[tuple[str, str, str], str] = {}


class _Variable(NamedTuple):
    module: str
    # The qualified name of its class, or "" for a global.
    owner: str
    name: str
    digest: str
    pickled: bytes


def pack(task: object) -> bytes:
    """The task and the variables, for `unpack`."""
    finder = _Finder()
    pickled = finder.pickle(task)
    return pickle.dumps((finder.variables(), pickled))


def unpack(packed: bytes) -> Any:
    """Set the variables of this process, and give the task."""
    variables, pickled = pickle.loads(packed)
    set_up_by_others = _modules_before_any_task()
    for variable in variables:
        _adopt(variable, variable.module in set_up_by_others)
    return pickle.loads(pickled)


@cache
def _modules_before_any_task() -> set[str]:
    return set(sys.modules)


class _Finder:
    """Learns, from what it pickles, the user's modules and classes and the names that code uses."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._owners: dict[tuple[str, str], Any] = {}

    def pickle(self, value: object) -> bytes:
        note = self._note

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, obj: object) -> Any:
                note(obj)
                return super().reducer_override(obj)

        file = io.BytesIO()
        Pickler(file).dump(value)
        return file.getvalue()

    def variables(self) -> list[_Variable]:
        """Pickling one may bring more names and modules to light, so it goes on until none does."""
        found: list[_Variable] = []
        tried: set[tuple[str, str, str]] = set()
        while places := sorted(set(self._places()) - tried):
            tried.update(places)
            for module, owner, name in places:
                value = vars(self._owners[module, owner])[name]
                if owner and hasattr(value, "__get__"):
                    continue
                # A worker has its own lock, open file or loaded library.
                with suppress(Exception):
                    pickled = self.pickle(value)
                    found.append(_Variable(module, owner, name, digest(value), pickled))
        return found

    def _places(self) -> Iterator[tuple[str, str, str]]:
        for name in self._names & sys.modules.keys():  # A function may import for itself.
            self._note(sys.modules[name])
        for (module, owner), holder in self._owners.items():
            for name in self._names & vars(holder).keys():
                if not name.startswith("__"):
                    yield module, owner, name

    def _note(self, value: Any) -> None:
        if isinstance(value, ModuleType):
            if _is_users(value.__name__):
                self._owners[value.__name__, ""] = value
        elif isinstance(value, FunctionType):
            module = value.__globals__.get("__name__", "")
            if _is_users(module) or module == "__main__":
                self._names.update(_names_in(value.__code__))
                if "<" not in value.__qualname__:  # A lambda or a closure takes its globals along.
                    self._note(sys.modules[module])
            self._note_wrapped(value)
        elif isinstance(value, type):
            for kind in value.__mro__:
                self._note_class(kind)
        elif callable(value):
            self._note_wrapped(value)

    def _note_wrapped(self, wrapper: object) -> None:
        inner = inspect.getattr_static(wrapper, "__wrapped__", None)
        if isinstance(inner, FunctionType):
            self._note(inner)

    def _note_class(self, kind: type) -> None:
        place = kind.__module__, kind.__qualname__
        if place not in self._owners and _is_users(kind.__module__):
            if "<locals>" not in kind.__qualname__:
                self._owners[place] = kind
            for member in vars(kind).values():
                # A method, or the function of a class method, a property or a cached one.
                for link in ("__func__", "fget", "func"):
                    member = getattr(member, link, member)
                if not isinstance(member, type):
                    self._note(member)


def _names_in(code: CodeType) -> Iterator[str]:
    for inner in nested_code(code):
        yield from inner.co_names
        # As `getattr` takes them.
        yield from (c for c in inner.co_consts if isinstance(c, str) and c.isidentifier())


def _is_users(module: Any) -> bool:
    """Whether it is the user's, and a worker imports it by name."""
    return module != "__main__" and file_of(module) is not None and not is_library(module)


def _adopt(variable: _Variable, set_up_by_others: bool) -> None:
    try:
        holder: Any = importlib.import_module(variable.module)
        for name in filter(None, variable.owner.split(".")):
            holder = getattr(holder, name)
    except (ImportError, AttributeError):  # Either the task does without it, or will say so itself.
        return
    place, ours = variable[:3], vars(holder).get(variable.name, _ABSENT)
    if _is_private(ours):
        return
    if digest(ours) != variable.digest:
        theirs = pickle.loads(variable.pickled)
        if set_up_by_others and not _is_unset(ours, variable):
            if _received.get(place) == variable.digest:  # A tally or a cache, or set here since.
                return
            if place not in _received:
                if _is_blank(theirs) or (_is_unset(theirs, variable) and not _is_edited(variable)):
                    return
                raise RuntimeError(
                    f"{'.'.join(filter(None, place))} is {reprlib.repr(theirs)} in this process, "
                    f"and {reprlib.repr(ours)} on a worker that had imported its module before the "
                    "run. Set it alike on both, pass it in args, or start new workers"
                )
        setattr(holder, variable.name, theirs)
    _received[place] = variable.digest


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, dict | list | set) and not value)


def _is_unset(value: object, variable: _Variable) -> bool:
    """Whether it is no value yet, or still the constant that the source assigns."""
    if value is _ABSENT or _is_blank(value):
        return True
    with suppress(OSError, SyntaxError, TypeError, ValueError, StopIteration):
        body = ast.parse(inspect.getsource(sys.modules[variable.module])).body
        for name in filter(None, variable.owner.split(".")):
            body = next(s.body for s in body if isinstance(s, ast.ClassDef) and s.name == name)
        for statement in reversed(body):
            match statement:
                case (
                    ast.Assign(targets=[ast.Name(name)], value=constant)
                    | ast.AnnAssign(target=ast.Name(name), value=ast.expr() as constant)
                ) if name == variable.name:
                    return digest(ast.literal_eval(constant)) == digest(value)
    return False


def _is_edited(variable: _Variable) -> bool:
    """Whether its source has changed since this process began, and so perhaps since its import."""
    import psutil

    source = Path(file_of(variable.module) or "")  # No file, if it came from a zip archive.
    began: float = psutil.Process().create_time()
    return source.is_file() and source.stat().st_mtime > began + _CLOCK_SLACK_SECONDS


def _is_private(value: object) -> bool:
    """Whether a module made it to keep this process apart from others: a scratch folder, say."""
    if isinstance(value, tempfile.TemporaryDirectory):
        return True
    if isinstance(value, str | PurePath):
        path = Path(value)
        is_scratch = path.parent == Path(tempfile.gettempdir()) and path.is_dir()
        return is_scratch or str(os.getpid()) in re.findall(r"\d+", str(value))
    return type(value) is int and value == os.getpid()
