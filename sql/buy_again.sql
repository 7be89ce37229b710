-- What a user may want to buy again, in at most `limit` rows.
-- `openslopeone sql buy_again` prints this query to suit your database.
WITH oso_purchases AS (
  SELECT item_id, 1 AS times, rated_at AS bought_at
  FROM (SELECT origin.user_id AS user_id, origin.item_id AS item_id, origin.rating AS rating, origin.rated_at AS rated_at
  FROM oso_user_ratings origin
  WHERE origin.user_id = :user_id) rated
  JOIN oso_scoring m ON m.id = 1 WHERE (CASE WHEN rating < low AND dislike_share > 0 THEN low WHEN rating > high THEN high ELSE rating * 1e0 END - low) / (high - low) >= dislike_share
), oso_candidates AS (
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT bought.item_id, 1 AS tier, 'again' AS source,
        COALESCE(t.again_factor, 1) * POW(purchases, count_power) * POW(recency, recency_power)
        * EXP(-wait * EXP(-2 * CASE
          WHEN youngest < 25 * COALESCE(t.again_interval, gap) THEN youngest / COALESCE(t.again_interval, gap) ELSE 25
        END)) AS score
      FROM (
        SELECT item_id, SUM(times) AS purchases, SUM(times * gap / (gap + age)) AS recency, MIN(age) AS youngest
        FROM (
          SELECT item_id, times, gap,
            COALESCE(CASE WHEN latest > data_end THEN latest ELSE data_end END - bought_at, untimed_age) AS age
          FROM (
            SELECT item_id, times, bought_at, FIRST_VALUE(bought_at) OVER (ORDER BY bought_at DESC) AS latest
            FROM oso_purchases
          ) dated
          JOIN oso_scoring ON oso_scoring.id = 1
        ) aged
        GROUP BY item_id
      ) bought
      JOIN oso_scoring ON oso_scoring.id = 1
      LEFT JOIN oso_trends t ON t.item_id = bought.item_id
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM oso_dismissals WHERE user_id = :user_id)
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) bought
  UNION ALL
  SELECT NULL, 0, NULL, NULL
  FROM (
    SELECT COUNT(m.id) AS models, COUNT(CASE WHEN INSTR(s.layout_digests, '44136fa355b3') AND INSTR(s.layout_digests, '955ff5470c81') AND NOT EXISTS (SELECT 1 FROM oso_variants) THEN 1 END) AS layouts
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
