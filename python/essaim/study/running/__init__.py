"""Make the runs of a study, on equal terms for all solvers."""
