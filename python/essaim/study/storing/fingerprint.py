"""Describe a solver closely enough to tell, in a later process, whether it has changed.

A name is not enough: a user edits the function, a constant or a helper, and runs the script again.
So the description holds the source of the user's own functions and the values that they read, and
stops at libraries, which go by name. It is flat, `{"option limit": "5", "mine: source": "#3fa1"}`,
so that a refusal can say what differs. Digests start with `#`.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from essaim.sameness import digest
from essaim.sameness.code import is_library, nested_code

OPTION = "option "
"""Starts the parts that the user gave as options."""
SCHEME = "described by"
"""A part that the fingerprints of the first release lack. Their digests were made another way."""

_PLAIN = (type(None), bool, int, float, str)
_LONGEST_SHOWN = 60
# A longer list is data, and is not searched for functions.
_LONGEST_SEARCHED = 100


def fingerprint(solver: object) -> dict[str, str]:
    parts = {SCHEME: "source"}
    for part, value in reached(solver)[0]:
        while part in parts:  # two closures of one function, say
            part += "'"
        parts[part] = _shown(value)
    return parts


def packages(function: object) -> set[str]:
    """The installed packages that a function or an object comes from, or refers to."""
    values = reached(function)[1]
    modules = {*map(_module_of, values)}
    for value in values:
        if isinstance(value, FunctionType) and not is_library(_module_of(value)):
            modules |= sys.modules.keys() & value.__code__.co_names  # It may import for itself.
    tops = {module.partition(".")[0] for module in modules if is_library(module)}
    return tops - sys.stdlib_module_names


def unwrapped(solver: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The function under any `functools.partial`, with the arguments and options bound to it."""
    if not isinstance(solver, partial):
        return solver, (), {}
    function, arguments, options = unwrapped(solver.func)
    return function, arguments + solver.args, options | solver.keywords


def reached(solver: object) -> tuple[list[tuple[str, object]], list[object]]:
    """The options, the function, and all that the user's own code among them leads to.

    First come those that have a name, then all the values, with those found inside others.
    """
    function, arguments, options = unwrapped(solver)
    given = [*enumerate(arguments), *options.items()]
    found = [*((f"{OPTION}{name}", value) for name, value in given), ("the function", function)]
    pending, seen = [value for _, value in found], set()
    for value in pending:  # it grows, and keeps each value alive so that no id is reused
        if id(value) in seen or isinstance(value, _PLAIN):
            continue
        seen.add(id(value))
        owner = getattr(_owner(value), "__qualname__", "")
        members = [(f"{owner}: {name}", member) for name, member in _members(value)]
        found += members
        pending += [member for _, member in members] + _contents(value)
    return found, pending


def _members(value: Any) -> Iterator[tuple[str, object]]:
    """What decides how a function or a class behaves, beyond what its digest holds."""
    is_users = not is_library(_module_of(value))
    if isinstance(value, FunctionType):
        # A library's closure, such as a decorator's, holds what the user passed to it.
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                yield name, cell.cell_contents
        if is_users:
            yield "source", _outline(value.__code__)
            yield "default values", (value.__defaults__, value.__kwdefaults__)
            yield from _globals_read(value)
    elif inspect.isclass(value) and is_users:
        yield "bases", value.__bases__
        for name, member in vars(value).items():
            if name in ("__init__", "__call__") or not name.startswith("__"):
                yield name, getattr(member, "__func__", member)


def _contents(value: Any) -> list[object]:
    """What a value holds, among which may be the user's functions."""
    if isinstance(value, partial):
        return list(unwrapped(value))
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return list(items) if len(items) <= _LONGEST_SEARCHED else []
    if _owner(value) is value or isinstance(value, ModuleType):
        return []
    attributes = getattr(value, "__dict__", {})
    if is_library(_module_of(value)):
        return [attributes.get("__wrapped__")]
    return [type(value), *attributes.values()]


@lru_cache(maxsize=1024)
def _source(code: CodeType) -> str:
    """Without comments or layout. Empty at a prompt, and for a lambda, which shares its line."""
    if code.co_name != "<lambda>":
        with suppress(OSError, SyntaxError):
            text = inspect.getsource(code)
            return ast.unparse(ast.parse("if 1:\n" * text[:1].isspace() + text))
    return ""


def _outline(code: CodeType) -> str:
    """A digest of the source or, where there is none, of the code as Python compiled it.

    The constants count in both cases, since a file may have been edited after it was imported.
    """
    parts: list[object] = [_source(code)]
    for inner in nested_code(code):
        parts += [inner.co_names, [c for c in inner.co_consts if not isinstance(c, CodeType)]]
        parts.append(None if _source(code) else inner.co_code)
    return "#" + digest(parts)


def _globals_read(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The globals that it names, and what it may read from the user's own modules."""
    codes, scope = list(nested_code(function.__code__)), function.__globals__
    names = dict.fromkeys(name for code in codes for name in code.co_names)
    local = {name for code in codes for name in code.co_varnames + code.co_cellvars}
    source = _source(function.__code__)
    for name in names:
        only_attribute = source and not re.search(rf"(?<![\w.]){name}\b", source)
        if name not in scope or name in local or name == "__file__" or only_attribute:
            continue
        yield name, (value := scope[name])
        if isinstance(value, ModuleType) and not is_library(value.__name__):
            yield from ((f"{name}.{n}", vars(value)[n]) for n in names if n in vars(value))


def _shown(value: Any) -> str:
    """The value itself if it is short and plain, else its digest."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and value.startswith("#"):
        return value
    is_row = isinstance(value, list | tuple) and 1 < len(value) < _LONGEST_SHOWN
    if all(type(item) in _PLAIN for item in (value if is_row else [value])):
        text = repr(tuple(value) if is_row else value)
        if len(text) <= _LONGEST_SHOWN:
            return text
    return "#" + digest(value)


def _owner(value: object) -> object:
    return value if inspect.isroutine(value) or inspect.isclass(value) else type(value)


def _module_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(_owner(value), "__module__", None) or "builtins"
