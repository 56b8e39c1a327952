"""The problems and solvers of the quality benchmark, `quality.py`."""
