-- The user's latest items, each with its level and with a strength for each of the three weights.
-- Items rated at one instant share the strength of the positions that they cover, and a dislike
-- takes no position. Only the latest quarter of the window reads both tiers of rows. The outer LIMIT
-- drops nothing: it makes the server work out each strength once, and not for every joined row.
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
      SELECT item_id, rating, $interest AS interest, $share AS share, $share >= dislike_share AS liked,
        CASE WHEN ordered THEN rated_at END AS instant
      FROM oso_history JOIN oso_scoring ON oso_scoring.id = 1
      ORDER BY rated_at DESC, item_id LIMIT $max_seeds
    ) latest
  ) counted
) placed
JOIN oso_scoring ON oso_scoring.id = 1
WHERE later < seed_window
LIMIT $max_seeds
