-- What is bought with the items in a cart, in at most `limit` rows.
-- `openslopeone sql recommend_by_basket` prints this query to suit your database.
WITH oso_cart AS (
  SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL
), oso_candidates AS (
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT found.item_id, 1 AS tier, 'neighbors' AS source, evidence AS score
      FROM (
        SELECT item_id, SUM(weight) AS evidence
        FROM (
          SELECT p.item_id2 AS item_id, p.weight
          FROM oso_cart STRAIGHT_JOIN oso_together p ON p.item_id1 = oso_cart.item_id
          WHERE 1 = 1
          UNION ALL
          SELECT p.item_id2, p.related
          FROM oso_cart STRAIGHT_JOIN oso_neighbors p ON p.item_id1 = oso_cart.item_id
          WHERE NOT EXISTS (SELECT 1 FROM oso_together)
        ) paired
        GROUP BY item_id ORDER BY NULL
      ) found
      STRAIGHT_JOIN oso_trends t ON t.item_id = found.item_id
      WHERE evidence > 5e-11
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM (SELECT item_id1 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id2 = own.item_id AND rule = 'never'
    UNION ALL
    SELECT item_id2 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id1 = own.item_id AND rule = 'never') never)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_cart)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) scored
  UNION ALL
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT item_id, 2 AS tier, trend AS score, 'popular' AS source, place FROM oso_trends
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM (SELECT item_id1 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id2 = own.item_id AND rule = 'never'
    UNION ALL
    SELECT item_id2 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id1 = own.item_id AND rule = 'never') never)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_cart)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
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
    WHERE candidate.item_id NOT IN (SELECT item_id FROM (SELECT item_id1 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id2 = own.item_id AND rule = 'never'
    UNION ALL
    SELECT item_id2 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id1 = own.item_id AND rule = 'never') never)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_cart)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) boosted_fallback
  UNION ALL
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, score AS score, source FROM (
      SELECT item_id, 0 AS tier, 1e12 - MIN(position) AS score, 'pinned' AS source
      FROM (
        SELECT pins.item_id AS item_id, position FROM (
          SELECT item_id2 AS item_id, position FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id1 = own.item_id AND rule = 'pin'
        ) pins LIMIT 2000000000
      ) placed
      GROUP BY item_id
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM (SELECT item_id1 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id2 = own.item_id AND rule = 'never'
    UNION ALL
    SELECT item_id2 AS item_id FROM (SELECT DISTINCT item_id FROM (SELECT * FROM JSON_TABLE(:item_ids, '$[*]' COLUMNS (item_id BIGINT PATH '$')) given) ids WHERE item_id IS NOT NULL) own STRAIGHT_JOIN oso_pair_rules WHERE item_id1 = own.item_id AND rule = 'never') never)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_cart)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) pinned
  UNION ALL
  SELECT NULL, 0, NULL, NULL
  FROM (
    SELECT COUNT(m.id) AS models, COUNT(CASE WHEN INSTR(s.layout_digests, '44136fa355b3') AND INSTR(s.layout_digests, '402167c45305') AND NOT EXISTS (SELECT 1 FROM oso_variants) THEN 1 END) AS layouts
    FROM oso_settings s LEFT JOIN oso_model m ON m.built_values = s.stored_values AND m.has_neighbors
  ) checked
  WHERE ~0 + LENGTH(LEFT('This query was made for other tables. Print it again with `openslopeone sql`.', layouts = 0)) = 0
    OR ~0 + LENGTH(LEFT('No model to read. Run `openslopeone build`, or retry in a new transaction.', models = 0)) = 0
    OR ~0 + LENGTH(LEFT('The cart must be a JSON array of ids, such as [3, 7].', COALESCE(UPPER(JSON_TYPE(COALESCE(:item_ids, '[]'))), '') <> 'ARRAY')) = 0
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
