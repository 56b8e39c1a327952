"""What the user's functions need to know of the variables."""

from typing import NamedTuple

from essaim.arrays import Floats


class Variables(NamedTuple):
    lower: Floats
    upper: Floats
    starts: Floats | None = None

    @property
    def dim(self) -> int:
        return len(self.lower)

    def landmarks(self) -> list[list[float]]:
        """The points whose coordinates the user chose: the corners of the box and the starts."""
        starts = [] if self.starts is None else self.starts.tolist()
        return [self.lower.tolist(), self.upper.tolist(), *starts]
