"""How large the ratings are and recently were, to tell when most of them have gone missing."""

import time
from typing import NamedTuple, Self

from openslopeone.limits import HALF_LIFE_OF_PEAK, LEAST_SHARE_LEFT, ORDINARY_LOSS
from openslopeone.schema.state import Model


class Sizes(NamedTuple):
    ratings: float
    users: float
    items: float

    @classmethod
    def peak(cls, model: Model | None) -> Self:
        """The largest recent sizes. A peak fades, so that a site may shrink slowly."""
        if model is None:
            return cls(0, 0, 0)
        left = cls.fading(model)
        return cls(
            max(model.ratings, model.peak_ratings * left),
            max(model.users, model.peak_users * left),
            max(model.items, model.peak_items * left),
        )

    @staticmethod
    def fading(model: Model) -> float:
        """The share of the model's recorded peaks that still counts."""
        return float(0.5 ** (max(0.0, time.time() - model.built_at) / HALF_LIFE_OF_PEAK))

    def loss_since(self, peak: Self) -> str | None:
        """How little is left, in words, if the loss is too large to be an ordinary one."""
        is_large = peak.ratings - self.ratings > ORDINARY_LOSS
        for noun, left, before in zip(self._fields, self, peak, strict=True):
            if (is_large and left < LEAST_SHARE_LEFT * before) or 2 * self.ratings < peak.ratings:
                return f"Only {left:,.0f} of the model's {before:,.0f} {noun} are left"
        return None
