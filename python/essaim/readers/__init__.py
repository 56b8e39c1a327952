"""Read other people's results: `tables` of final values or costs, and `logs` of runs."""

from essaim._extra import require_analysis

require_analysis("pandas")
