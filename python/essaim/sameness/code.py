"""Tell the user's code, which may change between calls and processes, from that of libraries."""

import inspect
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def file_of(module: str) -> str | None:
    """Where a loaded module came from. A lazy module is not made to load."""
    file = inspect.getattr_static(sys.modules.get(module), "__file__", None)
    return file if isinstance(file, str) else None


def is_library(module: str) -> bool:
    """Whether the module of this name is Python's, essaim's or an installed package's."""
    package = module.partition(".")[0]
    if package == "essaim":
        return True
    file = file_of(module) or file_of(package)
    if file is None:
        return package in sys.stdlib_module_names
    return file.startswith(_STANDARD_LIBRARY) or bool(_PACKAGE_FOLDERS & {*PurePath(file).parts})


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code of a function, and of each function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)
