"""Why an item is in a default list. sql/parts/personal.sql has the same rule."""

SOURCES = ("neighbors", "popular", "viewed", "trending")
NEIGHBORS, POPULAR, VIEWED, TRENDING = range(4)
LEAST_PERSONAL = (
    0.25  # a hot item is trending unless a history adds more than this share of its prior
)


def source_of(personal: float, prior: float, is_hot: bool, is_open: bool) -> int:
    """For an item that has a score, its place in SOURCES."""
    if is_hot and personal <= LEAST_PERSONAL * prior + 5e-11:
        return TRENDING
    return VIEWED if is_open else NEIGHBORS
