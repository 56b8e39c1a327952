"""Tell whether a solver's code is what the first release stored, which digested bytecode."""

import hashlib
from collections import defaultdict
from types import CodeType, FunctionType

from essaim.study.storing.fingerprint import SCHEME, reached


def edited_functions(solver: object, fingerprint: dict[str, str]) -> list[str]:
    """The names of those that differ. It holds only under the Python that made `fingerprint`."""
    present = defaultdict(set)
    for value in reached(solver)[1]:
        if isinstance(value, FunctionType):
            present[value.__qualname__].add(_text(value.__code__))
    edited = []
    for part, text in fingerprint.items():
        name, _, kind = part.rstrip("'").rpartition(": ")
        is_comparable = kind == "code" and name in present and SCHEME not in fingerprint
        if is_comparable and text not in present[name]:
            edited.append(name)
    return edited


def _text(value: object) -> str:
    if isinstance(value, CodeType):
        content = value.co_code + _text((value.co_names, value.co_consts)).encode()
        return "#" + hashlib.sha256(content).hexdigest()[:16]
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, frozenset):
        return str(sorted(map(_text, value)))
    return "builtins.ellipsis" if value is ... else repr(value)
