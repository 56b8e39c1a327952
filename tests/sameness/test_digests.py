"""Equal arguments have one digest, in any process, and unequal ones do not."""

import ctypes
import dataclasses
import datetime
import enum
import functools
import logging
import os
import pickle
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from essaim.sameness import digest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from solve.support import run_script

TABLE = np.arange(6.0).reshape(2, 3)
Mode = enum.Enum("Mode", "FAST EXACT")


@dataclasses.dataclass(slots=True)
class Limits:
    top: float


class Model:
    def __init__(self, capacity):
        self._capacity, self.lock, self.itself = capacity, threading.Lock(), self
        self.log = logging.getLogger("model")

    def cost(self):
        return self._capacity


@pytest.mark.parametrize(
    "equal",
    [
        (3, 3.0, np.float32(3), np.int8(3), np.array(3)),
        (0.1, np.float64(0.1)),
        ([1, 2.5], (1.0, 2.5), np.array([1, 2.5], np.float32)),
        (TABLE, np.asfortranarray(TABLE), TABLE.astype(">i4"), np.repeat(TABLE, 2, 1)[:, ::2]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ("data.csv", Path("data.csv")),
        (sparse.csr_array(TABLE), sparse.csc_matrix(TABLE)),
        (pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"a": [1]}).assign(b=2.0)),
        (np.random.default_rng(1), np.random.default_rng(2)),
        (Model(1), Model(1)),
        (lambda x: 1, lambda x: 2),
    ],
    ids=lambda equal: type(equal[0]).__name__,
)
def test_equal_values(equal):
    assert len({digest(value) for value in equal}) == 1


def test_unequal_values():
    forms = [
        lambda v: v,
        lambda v: v + 0.5,
        lambda v: 10**400 + v,
        lambda v: [10**400, v],
        str,
        lambda v: {v: 0, "b": None},
        lambda v: TABLE + v,
        lambda v: TABLE.reshape(v, -1),
        lambda v: np.array([str(v), "text"]),
        lambda v: np.array([v * 1j]),
        lambda v: np.ma.masked_equal(TABLE, v),
        lambda v: pd.DataFrame({"a": [0, v], "b": ["x", "y"]}),
        lambda v: pd.Series([1], index=[v]),
        lambda v: sparse.csr_array(TABLE * v),
        lambda v: SimpleNamespace(top=v),
        lambda v: datetime.date(2000, 1, v),
        lambda v: functools.partial(max, v),
        lambda v: Model(v).cost,
        lambda v: (np.sin, np.cos)[v - 1],
        ctypes.c_double,
        range,
        Limits,
        Model,
        Mode,
    ]
    digests = [digest(form(v)) for form in forms for v in (1, 2)]
    assert len(set(digests)) == len(digests)


def test_a_digest_is_the_same_in_every_process_and_release():
    source = """
        from essaim.sameness import digest
        print(digest([{"a", "b", "c"}, {"limit": 2.5, "table": [[1, 2], [3, 4]]}, None, max]))
    """
    for seed in "12":
        printed = run_script(source, env=os.environ | {"PYTHONHASHSEED": seed}).stdout
        assert printed == "7c64435763dff64a\n"


@given(
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text(max_size=2),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
        max_leaves=8,
    )
)
def test_a_copy_has_the_same_digest(value):
    assert digest(pickle.loads(pickle.dumps([value, value]))) == digest([value, value])
