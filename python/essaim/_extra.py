"""Libraries that solving does not need: name the extra that brings one, or recognise its types."""

import sys
from importlib.util import find_spec


def require_analysis(*modules: str) -> None:
    """Raise an error that names the `analysis` extra unless all of `modules` are installed."""
    missing = [name for name in modules if find_spec(name) is None]
    if missing:
        raise ModuleNotFoundError(
            f"this part of essaim needs {', '.join(missing)}, from the analysis extra: "
            "in a clone of essaim, run pip install '.[analysis]'",
            name=missing[0],
        )


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` with no import: nothing is of a class whose module has not been loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
