-- Each item once, from the best few candidates of each tier: 1 is scored, 2 is filler, and 3 is
-- filler that a dislike pushed down.
SELECT item_id, MIN(tier) AS tier,
  COALESCE(MAX(CASE WHEN tier = 1 THEN score END), MAX(score)) AS score,
  COALESCE(MAX(CASE WHEN tier = 1 THEN source END), 'popular') AS source
FROM (
  $candidates
) candidates
GROUP BY item_id
