-- One unclipped rating, from the best evidence there is, and which that was.
SELECT COALESCE(scored.score, own.mean, item.baseline, model.mean) AS rating,
  COALESCE(scored.support, 0) AS support,
  CASE
    WHEN scored.score IS NOT NULL THEN scored.source
    WHEN own.mean IS NOT NULL THEN 'user_mean'
    WHEN item.baseline IS NOT NULL THEN 'baseline'
    ELSE 'global_mean'
  END AS source,
  model.lowest, model.highest
FROM oso_model model
CROSS JOIN (SELECT AVG(rating * 1e0) AS mean FROM oso_history) own
LEFT JOIN oso_item_stats item ON item.item_id = :item_id
LEFT JOIN (
  $scores
) scored ON 1 = 1
