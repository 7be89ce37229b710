-- A user's own purchases, by how often and how lately they were made, and whether the item's usual
-- interval has passed. Ages run from the end of the data, or from the user's last purchase if later.
-- MariaDB would work out MAX() OVER () afresh for each row.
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
LEFT JOIN oso_trends t ON t.item_id = $product
