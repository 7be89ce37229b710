-- What a user is likely to want next, in at most `limit` rows.
-- `openslopeone sql recommend_by_user` prints this query to suit your database.
WITH oso_history AS (
  SELECT origin.user_id AS user_id, origin.item_id AS item_id, origin.rating AS rating, origin.rated_at AS rated_at
  FROM oso_user_ratings origin
  WHERE origin.user_id = :user_id
), oso_seeds AS (
  SELECT item_id, rating, interest, liked, 4 * later < seed_window AS last_tier,
    CASE WHEN liked THEN level_base + level_slope * share ELSE dislike_slope * (share - dislike_share) END AS level,
    (POW(last_decay, later) - POW(last_decay, later + tied)) / tied AS by_last,
    (POW(recent_decay, later) - POW(recent_decay, later + tied)) / tied AS by_recent,
    (POW(later + tied + 1, lasting_power) - POW(later + 1, lasting_power)) / tied AS by_lasting
  FROM (
    SELECT item_id, rating, interest, share, liked, (up_to - tied) * 1e0 AS later, CASE WHEN tied > 0 THEN tied * 1e0 ELSE 1e0 END AS tied
    FROM (
      SELECT item_id, rating, interest, share, liked, SUM(liked) OVER (ORDER BY instant DESC) AS up_to,
        SUM(liked) OVER (ORDER BY instant DESC RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS tied
      FROM (
        SELECT item_id, rating, 1 AS interest, (CASE WHEN rating < low AND dislike_share > 0 THEN low WHEN rating > high THEN high ELSE rating * 1e0 END - low) / (high - low) AS share, (CASE WHEN rating < low AND dislike_share > 0 THEN low WHEN rating > high THEN high ELSE rating * 1e0 END - low) / (high - low) >= dislike_share AS liked,
          CASE WHEN ordered THEN rated_at END AS instant
        FROM oso_history JOIN oso_scoring ON oso_scoring.id = 1
        ORDER BY rated_at DESC, item_id LIMIT 2000
      ) latest
    ) counted
  ) placed
  JOIN oso_scoring ON oso_scoring.id = 1
  WHERE later < seed_window
  LIMIT 2000
), oso_candidates AS (
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT found.item_id, CASE WHEN evidence > CASE WHEN hot THEN -1e-11 ELSE 5e-11 END THEN 1 ELSE 3 END AS tier,
        CASE
          WHEN NOT evidence > CASE WHEN hot THEN -1e-11 ELSE 5e-11 END THEN 'popular' WHEN hot AND evidence <= 0.25 * t.prior + 5e-11 THEN 'trending'
          WHEN is_open THEN 'viewed' ELSE 'neighbors'
        END AS source,
        CASE WHEN evidence > CASE WHEN hot THEN -1e-11 ELSE 5e-11 END THEN evidence + t.prior + CASE WHEN t.first_at > visit.latest THEN (SELECT new_weight FROM oso_scoring WHERE id = 1) ELSE 0 END ELSE t.trend END AS score
      FROM (SELECT COUNT(*) AS items, MAX(rated_at) AS latest FROM oso_history) visit
      STRAIGHT_JOIN (
        SELECT COALESCE(p.item_id2, seed.item_id) AS item_id, SUM(COALESCE(seed.level * (seed.by_last * p.last_weight + seed.by_recent * p.recent_weight + seed.by_lasting * p.lasting_weight), seed.own)) AS evidence,
          MIN(seed.liked) = 0 AS demoted, MAX(seed.hot) AS hot, MAX(seed.own) > 0 AS is_open
        FROM (
          SELECT item_id, tier, liked, level, by_last, by_recent, by_lasting, 0e0 AS own, 0 AS hot
          FROM oso_seeds CROSS JOIN oso_scoring CROSS JOIN (SELECT 0 AS tier UNION ALL SELECT 1 AS tier) tiers
          WHERE oso_scoring.id = 1 AND (tier <= last_tier OR 0e0 > 0)
          UNION ALL
          SELECT item_id, NULL, 1, 0, 0, 0, 0, 0, 1 FROM oso_trends
          WHERE place <= (SELECT hot_places FROM oso_scoring WHERE id = 1) AND trend > 0
        ) seed
        LEFT JOIN oso_neighbors p ON p.item_id1 = seed.item_id AND p.tier = seed.tier
        WHERE CASE WHEN seed.tier IS NULL THEN TRUE ELSE p.item_id2 IS NOT NULL AND (seed.liked OR seed.by_last * p.last_weight + seed.by_recent * p.recent_weight + seed.by_lasting * p.lasting_weight > 0) END
        GROUP BY 1 ORDER BY NULL LIMIT 2000000000
      ) found ON visit.items > 0
      STRAIGHT_JOIN oso_trends t ON t.item_id = found.item_id
      WHERE evidence > CASE WHEN hot THEN -1e-11 ELSE 5e-11 END OR demoted AND :limit > 0
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM oso_history)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_dismissals WHERE user_id = :user_id)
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
    WHERE candidate.item_id NOT IN (SELECT item_id FROM oso_history)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_dismissals WHERE user_id = :user_id)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
      AND COALESCE(ours.boost, 1) = 1
      AND (SELECT 1 FROM oso_seeds seed JOIN oso_neighbors p ON p.item_id1 = seed.item_id
      WHERE NOT seed.liked AND p.tier <= seed.last_tier AND p.item_id2 = candidate.item_id
      AND seed.by_last * p.last_weight + seed.by_recent * p.recent_weight + seed.by_lasting * p.lasting_weight > 0 LIMIT 1) IS NULL
    ORDER BY place LIMIT :limit
  ) fallback
  UNION ALL
  SELECT * FROM (
    SELECT candidate.item_id AS item_id, tier, ROUND(COALESCE(ours.boost, 1) * candidate.score, 10) AS score, source FROM (
      SELECT t.item_id, 2 AS tier, trend AS score, 'popular' AS source FROM (SELECT item_id, boost FROM oso_items WHERE (boost < 1 OR boost > 1)) i STRAIGHT_JOIN oso_trends t ON t.item_id = i.item_id
    ) candidate
    LEFT JOIN oso_items ours FORCE INDEX (PRIMARY) ON ours.item_id = candidate.item_id
    WHERE candidate.item_id NOT IN (SELECT item_id FROM oso_history)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_dismissals WHERE user_id = :user_id)
      AND candidate.item_id NOT IN (SELECT item_id FROM oso_item_stats WHERE times_rank <= (SELECT exclude_top FROM oso_settings WHERE id = 1))
      AND (ours.hidden = 1 OR ours.available = 0) IS NOT TRUE
      AND (SELECT 1 FROM oso_seeds seed JOIN oso_neighbors p ON p.item_id1 = seed.item_id
      WHERE NOT seed.liked AND p.tier <= seed.last_tier AND p.item_id2 = candidate.item_id
      AND seed.by_last * p.last_weight + seed.by_recent * p.recent_weight + seed.by_lasting * p.lasting_weight > 0 LIMIT 1) IS NULL
    ORDER BY tier, score DESC, item_id LIMIT :limit
  ) boosted_fallback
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
