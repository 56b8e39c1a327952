"""Write tables for people and programs: text, CSV, Markdown and LaTeX."""
