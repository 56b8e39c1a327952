"""From points to values: every way in which an objective and its constraints are called."""
