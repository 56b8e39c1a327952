"""Self-contained HTML pages: the report of a study, and the page that holds it."""
