-- What is related to an item by weighted Slope One, in at most `limit` rows.
-- `openslopeone sql classic_by_item` prints this query to suit your database.
WITH oso_candidates AS (
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, score AS score, source FROM (
      SELECT item_id, 1 AS tier, score, source FROM (
      SELECT p.item_id2 AS item_id, ROUND(ROUND(0 - p.rating * 1e4) / (p.times * 1e4), 10) AS score,
        'weighted' AS source
      FROM oso_slope_one p
      WHERE p.item_id1 = :item_id
        AND (SELECT has_all_pairs FROM oso_model)
      ) estimated
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id <> :item_id
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
      AND score IS NOT NULL
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) scored
  UNION ALL
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, score AS score, source FROM (
      SELECT item_id, 2 AS tier, liked AS score, 'popular' AS source, liked_rank FROM oso_item_stats
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id <> :item_id
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
    ORDER BY liked_rank LIMIT :limit
  ) fallback
  UNION ALL
  SELECT NULL, 0, NULL, NULL
  FROM (
    SELECT COUNT(m.id) AS models, COUNT(CASE WHEN INSTR(s.layout_digests, '44136fa355b3') THEN 1 END) AS layouts
    FROM oso_settings s LEFT JOIN oso_model m ON m.built_values = s.stored_values AND m.has_all_pairs AND m.built_values <> 'events'
  ) checked
  WHERE ~0 + LENGTH(LEFT('This query was made for other tables. Print it again with `openslopeone sql`.', layouts = 0)) = 0
    OR ~0 + LENGTH(LEFT('No model to read. Run `openslopeone build` with pairs=all, or retry in a new transaction.', models = 0)) = 0
)
SELECT listed.item_id AS item_id, listed.score, listed.source, (SELECT title FROM oso_items described WHERE described.item_id = listed.item_id) AS title
FROM (
  SELECT item_id, MIN(tier) AS tier,
    COALESCE(MAX(CASE WHEN tier <= 1 THEN score END), MAX(score)) AS score,
    CASE WHEN MIN(tier) = 0 THEN 'pinned' ELSE COALESCE(MAX(CASE WHEN tier = 1 THEN source END), 'popular') END AS source
  FROM oso_candidates
  GROUP BY item_id
) listed
ORDER BY listed.tier, listed.score DESC, listed.item_id LIMIT :limit;
