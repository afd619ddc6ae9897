"""Routing of lanes between vectors, and sums of products."""

from collections.abc import Sequence
from itertools import batched, zip_longest

from micrograd_fr.compiler.backends.numba.simd import LANES, Vector

MAX_INTERLEAVED_LANES = 8 * LANES  # Enough independent sums to hide the latency of an addition.

type Lane = tuple[Vector, int] | None
"""A vector and the index of one of its lanes, or None for 0."""

type Product = tuple[Vector, Vector | float]


def list_lanes(vector: Vector, start: int = 0, count: int | None = None) -> list[Lane]:
    """Return `count` consecutive lanes of `vector`, or by default all of them."""
    return [(vector, start + i) for i in range(count or vector.lane_count)]


def gather_lanes(lanes: Sequence[Lane], zeros: Vector) -> Vector:
    """Return a vector that starts with `lanes`, and is padded to the length of `zeros`."""
    count = zeros.lane_count
    result = zeros
    for source in dict.fromkeys(lane[0] for lane in lanes if lane):
        selected = {i: lane[1] for i, lane in enumerate(lanes) if lane and lane[0] is source}
        aligned = source.shuffle_lanes(
            [selected.get(i, i % source.lane_count) for i in range(count)]
        )
        if len(selected) == count:
            return aligned
        result = result.shuffle_lanes([i + count * (i in selected) for i in range(count)], aligned)
    return result


def split_vector(vector: Vector, lane_count: int) -> list[Vector]:
    """Split `vector` into vectors of `lane_count` lanes."""
    parts = batched(range(vector.lane_count), lane_count, strict=True)
    return [vector.shuffle_lanes(list(indices)) for indices in parts]


def accumulate_products(totals: list[Vector], product_lists: list[list[Product]]) -> list[Vector]:
    """Add each list of products to its total. Several sums advance together, to fill the CPU."""
    totals = list(totals)
    block_size = MAX_INTERLEAVED_LANES // totals[0].lane_count
    for block in batched(range(len(totals)), block_size, strict=False):
        for products in zip_longest(*(product_lists[i] for i in block)):
            for i, product in zip(block, products):
                if product:
                    totals[i] = product[0].multiply_add(product[1], totals[i])
    return totals
