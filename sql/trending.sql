-- What is rising, in at most `limit` rows.
-- `openslopeone sql trending` prints this query to suit your database.
WITH oso_candidates AS (
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT item_id, 2 AS tier, trend AS score, 'popular' AS source, place FROM oso_trends
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
      AND COALESCE(ours.boost, 1) = 1
    ORDER BY place LIMIT :limit
  ) fallback
  UNION ALL
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT t.item_id, 2 AS tier, trend AS score, 'popular' AS source FROM (SELECT item_id, boost FROM oso_items WHERE (boost < 1 OR boost > 1)) i STRAIGHT_JOIN oso_trends t ON t.item_id = i.item_id
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) boosted_fallback
  UNION ALL
  SELECT NULL, 0, NULL, NULL
  FROM (
    SELECT COUNT(m.id) AS models, COUNT(CASE WHEN INSTR(s.layout_digests, '44136fa355b3') AND NOT EXISTS (SELECT 1 FROM oso_variants) THEN 1 END) AS layouts
    FROM oso_settings s LEFT JOIN oso_model m ON m.built_values = s.stored_values AND m.has_neighbors
  ) checked
  WHERE ~0 + LENGTH(LEFT('This query was made for other tables. Print it again with `openslopeone sql`.', layouts = 0)) = 0
    OR ~0 + LENGTH(LEFT('No model to read. Run `openslopeone build`, or retry in a new transaction.', models = 0)) = 0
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
