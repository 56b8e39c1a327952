"""Judge runs: the `Study`, with its statistics, ranking and tables."""
