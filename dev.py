"""Build essaim into .venv, then run the example or the tests. It needs only Python and Rust.

python dev.py example           minimise a function
python dev.py test [ARGS...]    run every test; ARGS go to pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command: object) -> None:
    words = [str(word) for word in command]
    print("$", *words, flush=True)
    environment = {**os.environ, "VIRTUAL_ENV": str(VENV)}
    # maturin refuses to choose between two active environments.
    environment.pop("CONDA_PREFIX", None)
    if status := subprocess.run(words, cwd=ROOT, env=environment).returncode:
        sys.exit(status)


def build(groups: list[str], extras: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("essaim needs Python 3.11 or later")
    if shutil.which("cargo") is None:
        sys.exit("essaim needs Rust, but cargo is not on the PATH: see https://rustup.rs")
    if not PYTHON.exists():
        run(sys.executable, "-m", "venv", VENV)
    install = [PYTHON, "-m", "pip", "install", "--quiet"]
    run(*install, "pip>=25.1")  # The first to read dependency groups.
    run(*install, *[f"--group={group}" for group in ["build", *groups]])
    maturin = PYTHON.with_name("maturin")
    run(maturin, "develop", "--release", "--locked", *[f"--extras={extra}" for extra in extras])


def main() -> None:
    match sys.argv[1:]:
        case ["example"]:
            build(groups=[], extras=[])
            run(PYTHON, "examples/quickstart.py")
        case ["test", *arguments]:
            build(groups=["test"], extras=["analysis"])
            run("cargo", "test", "--locked", "-p", "essaim-core")
            run(PYTHON, "-m", "pytest", *arguments)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
