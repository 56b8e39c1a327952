"""A slow simulation on a Dask cluster, interrupted and then resumed from its checkpoint.

On a real cluster, make the `Client` from its address or with dask-jobqueue; the call is the same.
"""

import tempfile
import time
from pathlib import Path

import essaim
import numpy as np
from distributed import Client


def simulate(x, measurements):
    time.sleep(0.005)
    amplitude, decay = x
    return np.mean((amplitude * np.exp(-decay * measurements[0]) - measurements[1]) ** 2)


def press_ctrl_c(result):
    if result.nfev >= 100:
        raise KeyboardInterrupt


def main():
    times = np.linspace(0, 5, 10_000)
    measurements = np.array([times, 3 * np.exp(-0.7 * times)])
    problem = {"fun": simulate, "bounds": [(0, 10), (0, 5)], "args": (measurements,)}
    settings = {"max_evals": 300, "batch_size": 4, "seed": 1}

    with (
        Client(n_workers=2, threads_per_worker=2, dashboard_address="127.0.0.1:0") as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        on_the_cluster = {"workers": client, "checkpoint": Path(folder, "fit.ckpt")}
        try:
            essaim.minimize(**problem, **settings, **on_the_cluster, callback=press_ctrl_c)
        except KeyboardInterrupt as interrupt:
            print(f"Interrupted after {interrupt.partial_result.nfev} evaluations")
        resumed = essaim.minimize(**problem, **settings, **on_the_cluster)

    print(resumed)
    unbroken = essaim.minimize(**problem, **settings)
    assert np.array_equal(resumed.x, unbroken.x), "the seed and batch_size fix the answer"


if __name__ == "__main__":  # Dask's local workers import this file.
    main()
