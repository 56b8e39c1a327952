"""Keep the runs of a study in a folder, and never pass them off as those of other settings."""
