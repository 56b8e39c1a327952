"""Every example runs: the scripts, and the Python blocks of each page, in order, as one script."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from essaim import functions

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# Any other -W option makes pyparsing lint Matplotlib's grammars.
WARNINGS_AS_ERRORS = ["-W", "error", "-W", "ignore:::pyparsing"]


def code_of(path):
    """The code in a file, each line on its own number, so that a traceback points into the page."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        return text
    code = ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n"))
        code += textwrap.dedent(block[1])
    return code


SOURCES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*.py"))]


@pytest.mark.parametrize("path", list(filter(code_of, SOURCES)), ids=lambda path: path.name)
def test_the_examples_run(path, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(code_of(path), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, *WARNINGS_AS_ERRORS, script],
        cwd=tmp_path,
        env={**os.environ, "MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


def test_the_manual_gives_each_function_with_its_box():
    page = (ROOT / "docs/functions.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| \[(.+?), (.+?)\]", page, re.MULTILINE)
    listed = {name: (float(low), float(high)) for name, low, high in rows}
    assert listed == {name: tuple(f.problem(2).bounds[0]) for name, f in functions.ALL.items()}
