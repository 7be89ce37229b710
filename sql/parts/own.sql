-- What a user's interest in an item that they do not have says for that same item.
SELECT item_id, evidence, 0 AS pushed, 0 AS hot, 1 AS is_open FROM (
  SELECT item_id, own_base + own_count * LN(1 + interest) + own_strength * rating
    + level * (own_last * by_last + own_recent * by_recent + own_lasting * by_lasting) AS evidence
  FROM oso_seeds JOIN oso_scoring ON oso_scoring.id = 1
  WHERE has_open_items AND rating > 0 AND rating < 1
) own
WHERE evidence > 0
