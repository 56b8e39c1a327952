"""The `essaim` command. Each subcommand is a module with `add_arguments` and `run`.

A failure is one line on standard error. The exit code is 2 for wrong usage, 1 for any other
failure and 130 for Ctrl-C.
"""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from essaim._core import __version__
from essaim.cli import compare, profile

_COMMANDS = {"compare": compare, "profile": profile}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the process's own, and return its exit code."""
    parser = _Parser(prog="essaim", description="Compare optimisers, and profile their results.")
    parser.add_argument("--version", action="version", version=f"essaim {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        about = module.__doc__ or ""
        command = commands.add_parser(name, help=about.partition("\n")[0], description=about)
        module.add_arguments(command)
        command.add_argument("--traceback", action="store_true", help="show where a failure arose")
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot take every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _COMMANDS[args.command].run(args)
    except KeyboardInterrupt:
        print("essaim: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if args.traceback:
            raise
        print(f"essaim: error: {_one_line(error)}", file=sys.stderr)
        return 1
    return 0


def _one_line(error: Exception) -> str:
    message = " ".join(str(error).split())
    speaks_for_itself = message and isinstance(
        error, ValueError | TypeError | OSError | ImportError
    )
    return message if speaks_for_itself else f"{type(error).__name__}: {message}"
