-- What a user's interest in a seed that they do not have says for that same item.
CASE WHEN tier IS NULL AND has_open_items AND rating > 0 AND rating < 1
  THEN own_base + own_count * LN(1 + interest) + own_strength * rating
    + level * (own_last * by_last + own_recent * by_recent + own_lasting * by_lasting)
  ELSE 0e0 END
