"""What the user's functions need to know of the variables."""

from collections.abc import Sequence
from typing import NamedTuple

from essaim.arrays import Floats


class Spread(NamedTuple):
    """Each variable is an argument of its own, after `args`: by these names, or by position."""

    names: tuple[str, ...] | None
    integers: tuple[bool, ...]


class Variables(NamedTuple):
    lower: Floats
    upper: Floats
    starts: Floats | None = None
    names: tuple[str, ...] | None = None
    integrality: Sequence[bool] | None = None
    by_keyword: bool = False
    """Whether functions take the names. If not, any names only label the result."""

    @property
    def dim(self) -> int:
        return len(self.lower)

    @property
    def integers(self) -> tuple[bool, ...]:
        return tuple(self.integrality or [False] * self.dim)

    @property
    def spread(self) -> Spread | None:
        """How the user's functions take a point; None for an array."""
        return Spread(self.names, self.integers) if self.by_keyword else None

    def by_name(self, x: Floats) -> dict[str, float]:
        """A point as the keywords of a call. The variables must have names."""
        return {
            name: int(value) if is_integer and value.is_integer() else value
            for name, value, is_integer in zip(
                self.names or (), x.tolist(), self.integers, strict=True
            )
        }

    def landmarks(self) -> list[list[float]]:
        """The points whose coordinates the user chose: the corners of the box and the starts."""
        starts = [] if self.starts is None else self.starts.tolist()
        return [self.lower.tolist(), self.upper.tolist(), *starts]
