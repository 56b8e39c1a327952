"""A seed fixes the answer, bit for bit, whichever vector instructions compute it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

X86_LEVELS = ["sse2", "sse4.2", "avx2", "avx512"]


def digests(cap):
    script = Path(__file__).with_name("digests.py")
    environment = {**os.environ, "ESSAIM_SIMD": cap}
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    level, *lines = output.splitlines()
    return level, lines


@pytest.fixture(scope="module")
def uncapped():
    return digests("")


@pytest.mark.parametrize("cap", X86_LEVELS[:-1])
def test_a_lower_level_gives_the_same_bits(uncapped, cap):
    best, expected = uncapped
    if best not in X86_LEVELS[X86_LEVELS.index(cap) :]:
        pytest.skip(f"this CPU has no {cap}")
    level, lines = digests(cap)
    assert level == cap
    assert len(lines) > 100
    assert lines == expected
