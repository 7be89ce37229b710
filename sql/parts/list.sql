-- A ranked list: the best scored items, then well-liked ones if those run out.
-- One statement, so that it never mixes two models.
SELECT listed.item_id, listed.score, listed.source, described.title
FROM (
  SELECT item_id, MAX(score) IS NULL AS filler, COALESCE(MAX(score), MAX(liked)) AS score,
    COALESCE(MAX(source), 'popular') AS source
  FROM (
    SELECT * FROM (
      SELECT item_id, score, source, NULL AS liked
      FROM (
        $scores
      ) scored
      WHERE $counts
        AND $allowed
      ORDER BY score DESC, item_id LIMIT $limit
    ) best
    UNION ALL
    SELECT * FROM (
      SELECT item_id, NULL AS score, NULL AS source, liked
      FROM oso_item_stats
      WHERE $allowed
      ORDER BY liked_rank LIMIT $fill
    ) popular
  ) candidates
  GROUP BY item_id
) listed
LEFT JOIN oso_items described ON described.item_id = listed.item_id
ORDER BY listed.filler, listed.score DESC, listed.item_id LIMIT $limit
