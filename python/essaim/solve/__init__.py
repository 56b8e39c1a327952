"""From a call to a result: arguments, the loop round the core, and what it reports and saves."""
