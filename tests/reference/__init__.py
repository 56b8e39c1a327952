"""The algorithms in plain NumPy, to read beside their formulas and to hold the core to."""
