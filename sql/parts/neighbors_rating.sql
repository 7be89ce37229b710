-- The default prediction: the item's baseline, the user's bias, and how far the user's ratings
-- of similar items lie from theirs. No row for a user without ratings.
SELECT support, CASE WHEN support > 0 THEN 'neighbors' ELSE 'baseline' END AS source,
  COALESCE(
    (SELECT baseline FROM oso_item_stats WHERE item_id = :item_id), (SELECT mean FROM oso_model)
  ) + bias + (pull - bias * weight) / (weight + $weight_damping) AS score
FROM (
  SELECT COUNT(*) AS rated, COUNT(w.weight) AS support, COALESCE(SUM(w.weight), 0) AS weight,
    COALESCE(SUM(h.rating - s.baseline), 0) / (COUNT(s.baseline) + $user_damping) AS bias,
    COALESCE(SUM(w.weight * (h.rating - s.baseline)), 0) AS pull
  FROM oso_history h
  LEFT JOIN oso_item_stats s ON s.item_id = h.item_id
  LEFT JOIN oso_rating_neighbors w ON w.item_id1 = :item_id AND w.item_id2 = s.item_id
) sums
WHERE rated > 0
