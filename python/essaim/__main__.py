"""`python -m essaim` is the `essaim` command."""

import sys

from essaim.cli import main

if __name__ == "__main__":
    sys.exit(main())
