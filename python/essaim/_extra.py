"""Comparing and plotting need libraries that solving does not: say which extra brings them."""

from importlib.util import find_spec


def require_analysis(*modules: str) -> None:
    """Raise an error that names the `analysis` extra unless all of `modules` are installed."""
    missing = [name for name in modules if find_spec(name) is None]
    if missing:
        raise ModuleNotFoundError(
            f"this part of essaim needs {', '.join(missing)}, from the analysis extra: "
            "pip install 'essaim[analysis]'",
            name=missing[0],
        )
