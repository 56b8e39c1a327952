site_name: essaim
theme: readthedocs
exclude_docs: "*.py*"

nav:
  - Home: index.md
  - Installing: installing.md
  - Solving:
      - getting-started.md
      - options.md
      - fitting.md
      - expensive.md
      - compiled.md
      - migrating.md
  - Comparing:
      - comparing.md
      - profiles.md
      - functions.md
      - tutorial.md
  - Reference:
      - api.md
      - algorithms.md
      - surrogate.md
      - benchmarks.md
      - architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/fence_doctests.py]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
