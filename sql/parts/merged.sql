-- Each item once, from the best few candidates of each tier: 0 is pinned, 1 is scored, 2 is fallback,
-- and 3 is fallback that a dislike demoted. No score is as high as a pin's.
SELECT item_id, MIN(tier) AS tier,
  COALESCE(MAX(CASE WHEN tier <= 1 THEN score END), MAX(score)) AS score,
  CASE WHEN MIN(tier) = 0 THEN 'pinned' ELSE COALESCE(MAX(CASE WHEN tier = 1 THEN source END), 'popular') END AS source
FROM oso_candidates
GROUP BY item_id
