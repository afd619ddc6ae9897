"""Points, rectangles and line segments. The y axis points down."""

from typing import NamedTuple

type Point = tuple[float, float]


class Bounds(NamedTuple):
    """An axis-aligned rectangle."""

    left: float
    top: float
    width: float
    height: float

    @property
    def center(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2

    def translate(self, dx: float, dy: float) -> Bounds:
        return Bounds(self.left + dx, self.top + dy, self.width, self.height)

    def overlaps(self, other: Bounds) -> bool:
        return (
            self.left < other.left + other.width
            and other.left < self.left + self.width
            and self.top < other.top + other.height
            and other.top < self.top + self.height
        )


def interpolate(start: Point, end: Point, fraction: float) -> Point:
    """Return the point at `fraction` of the way from `start` to `end`."""
    return start[0] + fraction * (end[0] - start[0]), start[1] + fraction * (end[1] - start[1])


def clip_segment(start: Point, end: Point, bounds: Bounds) -> tuple[float, float] | None:
    """Return the fractions of a segment at which it enters and leaves `bounds`, if it does."""
    entry_fraction = 0.0
    exit_fraction = 1.0
    for axis, (origin, size) in enumerate(
        [(bounds.left, bounds.width), (bounds.top, bounds.height)]
    ):
        delta = end[axis] - start[axis] or 1e-9
        low, high = sorted([(origin - start[axis]) / delta, (origin + size - start[axis]) / delta])
        entry_fraction = max(entry_fraction, low)
        exit_fraction = min(exit_fraction, high)
    return (entry_fraction, exit_fraction) if entry_fraction < exit_fraction else None
