-- The classic Slope One list for an item, in at most `limit` rows.
-- `openslopeone sql classic_by_item` prints this query to suit your database.
SELECT listed.item_id, listed.score, listed.source, described.title
FROM (
  SELECT item_id, MAX(score) IS NULL AS filler, COALESCE(MAX(score), MAX(liked)) AS score,
    COALESCE(MAX(source), 'popular') AS source
  FROM (
    SELECT * FROM (
      SELECT item_id, score, source, NULL AS liked
      FROM (
        SELECT p.item_id2 AS item_id, ROUND(ROUND(0 - p.rating * 1e4) / (p.times * 1e4), 10) AS score,
          'weighted' AS source
        FROM oso_slope_one p
        WHERE p.item_id1 = :item_id
          AND (SELECT has_all_pairs FROM oso_model)
      ) scored
      WHERE score IS NOT NULL
        AND item_id <> :item_id
        AND item_id NOT IN (SELECT item_id FROM oso_items WHERE hidden = 1)
        AND item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      ORDER BY score DESC, item_id LIMIT :limit
    ) best
    UNION ALL
    SELECT * FROM (
      SELECT item_id, NULL AS score, NULL AS source, liked
      FROM oso_item_stats
      WHERE item_id <> :item_id
      AND item_id NOT IN (SELECT item_id FROM oso_items WHERE hidden = 1)
      AND item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      ORDER BY liked_rank LIMIT :limit
    ) popular
  ) candidates
  GROUP BY item_id
) listed
LEFT JOIN oso_items described ON described.item_id = listed.item_id
ORDER BY listed.filler, listed.score DESC, listed.item_id LIMIT :limit;
