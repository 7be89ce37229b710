-- What a user has shown interest in. The score is the time of their latest event on it.
SELECT item_id, 1 AS tier, 'viewed' AS source, COALESCE(rated_at, 0) AS score
FROM oso_history WHERE rating > 0 AND $is_open
