-- Bi-polar Slope One: a liked item speaks through the users who liked both, a disliked one
-- through those who disliked both. With neither, the score is weighted Slope One's.
SELECT $key AS item_id, COALESCE(SUM(b.times), SUM(p.times)) AS support,
  CASE WHEN COUNT(b.times) > 0 THEN 'bipolar' ELSE 'weighted' END AS source,
  ROUND(
    ROUND(COALESCE(SUM(b.times * h.rating - b.rating), SUM(p.times * h.rating - p.rating)) * 1e4)
    / (COALESCE(SUM(b.times), SUM(p.times)) * 1e4), 10
  ) AS score
FROM (
  SELECT item_id, rating,
    SIGN(ROUND(rating * 1e4) * COUNT(*) OVER () - SUM(ROUND(rating * 1e4)) OVER ()) AS side
  FROM oso_history
) h
$join oso_slope_one p ON p.item_id1 = h.item_id
LEFT JOIN oso_bipolar b ON b.item_id1 = p.item_id1 AND b.item_id2 = p.item_id2
  AND b.side = h.side AND b.times >= $min_support
WHERE $where
GROUP BY $key
