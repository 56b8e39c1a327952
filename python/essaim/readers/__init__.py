"""Read other people's results: `tables` for final values and costs, `logs` for whole runs."""

from essaim._extra import require_analysis

require_analysis("pandas")
