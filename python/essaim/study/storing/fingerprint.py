"""Describe a solver closely enough to tell, in a later process, whether it has changed.

A name is not enough: a user edits the function, a constant or a helper, and runs the script again.
So the description follows the user's own code to what it refers to, and stops at libraries, which
go by name. It is flat, `{"option limit": "5", "mine: code": "#3fa1..."}`, so that a refusal can
say what differs. Digests start with `#`.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

OPTION = "option "
"""Starts the parts that the user gave as options."""

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, PurePath)
_LONGEST_SHOWN = 60
_DEEPEST = 12


class Fingerprint:
    """The `parts` of a solver, and the `packages` that they refer to."""

    def __init__(self, solver: object) -> None:
        self.parts: dict[str, str] = {}
        self.packages: set[str] = set()
        self._seen: set[int] = set()
        function, arguments, options = unwrapped(solver)
        for name, value in [*enumerate(arguments), *options.items()]:
            self._note(f"{OPTION}{name}", value, 0)
        self._note("the function", function, 0)

    def _note(self, part: str, value: object, depth: int) -> None:
        while part in self.parts:  # two closures of one function, say
            part += "'"
        self.parts[part] = ""
        text = self._text(value, depth + 1)
        self.parts[part] = text if len(text) <= _LONGEST_SHOWN else _digest(text.encode())

    def _text(self, value: Any, depth: int) -> str:
        """`value` in a form that is the same in every process; the user's code adds parts."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, _PLAIN):
            return repr(value)
        if depth > _DEEPEST:
            return "..."
        text = partial(self._text, depth=depth + 1)
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return text(value.tolist())
            return _digest(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        if isinstance(value, ModuleType):
            self.packages.add(value.__name__.partition(".")[0])
            return value.__name__
        if isinstance(value, CodeType):
            return _digest(value.co_code + text((value.co_names, value.co_consts)).encode())
        if isinstance(value, partial):
            return text(unwrapped(value))
        if isinstance(value, MethodType):
            return text((value.__func__, value.__self__))
        if isinstance(value, tuple):
            return f"({', '.join(map(text, value))})"
        if id(value) in self._seen and isinstance(value, list | dict):
            return "..."
        if isinstance(value, list | dict):
            self._seen.add(id(value))
            return text(tuple(value.items() if isinstance(value, dict) else value))
        if isinstance(value, set | frozenset):
            return str(sorted(map(text, value)))
        return self._named(value, depth)

    def _named(self, value: Any, depth: int) -> str:
        """The name of a function, a class, or an object's class, following what is the user's."""
        owner = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
        name = str(getattr(owner, "__qualname__", type(owner).__qualname__))
        module = getattr(owner, "__module__", None) or "builtins"
        is_users = not _is_library(module)
        if not is_users:
            self.packages.add(module.partition(".")[0])
        if id(value) not in self._seen:
            self._seen.add(id(value))
            for part, member in _members(value, is_users):
                self._note(f"{name}: {part}", member, depth)
        # The module is left out: a script is `__main__` when run and has its name when imported.
        return name if is_users else f"{module.partition('.')[0]}.{name}"


def unwrapped(solver: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The function under any `functools.partial`, with the arguments and options bound to it."""
    if not isinstance(solver, partial):
        return solver, (), {}
    function, arguments, options = unwrapped(solver.func)
    return function, arguments + solver.args, options | solver.keywords


def _members(value: Any, is_users: bool) -> Iterator[tuple[str, object]]:
    """What decides how a function, a class or an object behaves."""
    if isinstance(value, FunctionType):
        # A library's closure, such as a decorator's, holds what the user passed to it.
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            try:
                yield name, cell.cell_contents
            except ValueError:  # not assigned yet
                continue
        if is_users:
            yield "code", value.__code__
            yield "defaults", (value.__defaults__, value.__kwdefaults__)
            yield from _globals_read(value.__code__, value.__globals__).items()
    elif inspect.isclass(value):
        if is_users:
            yield "bases", value.__bases__
            for name, member in vars(value).items():
                if name in ("__init__", "__call__") or not name.startswith("__"):
                    yield name, getattr(member, "__func__", member)
    elif is_users or callable(value) or isinstance(value, SimpleNamespace):
        yield "class", type(value)
        for name in (*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())):
            if is_users or name == "__wrapped__" or not name.startswith("_"):
                yield name, getattr(value, name, None)


def _globals_read(code: CodeType, scope: Mapping[str, object]) -> dict[str, object]:
    """The globals that `code` reads, and what it may read from the user's own modules."""
    found: dict[str, object] = {}
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            found |= _globals_read(step.argval, scope)
        elif step.opname == "LOAD_GLOBAL" and step.argval in scope and step.argval != "__file__":
            value = found[step.argval] = scope[step.argval]
            if isinstance(value, ModuleType) and not _is_library(value.__name__):
                members = vars(value)
                found |= {f"{step.argval}.{n}": members[n] for n in code.co_names if n in members}
    return found


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    if package == "essaim" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return "site-packages" in file or "dist-packages" in file


def _digest(content: bytes) -> str:
    return "#" + hashlib.sha256(content).hexdigest()[:16]
