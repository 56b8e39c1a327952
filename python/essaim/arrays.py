"""The array types that are passed about, and what a masked array means to all who take one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]


def unmasked(array: Any) -> Floats:
    """NaN where it is masked. What lies there is often 0, which would pass for a fine value."""
    return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
