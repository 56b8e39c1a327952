"""Read other people's results: `tables` of final values or costs, `ioh` and `coco` logs."""

from essaim._extra import require_analysis

require_analysis("pandas")
