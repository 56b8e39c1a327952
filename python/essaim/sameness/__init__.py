"""Whether stored work belongs to the problem at hand, for checkpoints and studies alike.

Source code and closures say little: a mended crash changes them and a changed data file does not.
So arguments are compared by value, and the objective by what it returns at stored points.
"""

from essaim.sameness.digests import digest
from essaim.sameness.values import MAX_POINTS, Change, find_change

__all__ = ["MAX_POINTS", "Change", "digest", "find_change"]
