"""Why an item is in a default list. sql/parts/personal.sql has the same rule."""

SOURCES = ("neighbors", "popular", "viewed", "trending")
NEIGHBORS, POPULAR, VIEWED, TRENDING = range(4)
LEAST_PERSONAL = 0.1  # a hot item that the user's own history adds no more to is called trending


def source_of(personal: float, is_hot: bool, is_open: bool) -> int:
    """For an item that has a score, its place in SOURCES."""
    if is_hot and personal <= LEAST_PERSONAL:
        return TRENDING
    return VIEWED if is_open else NEIGHBORS
