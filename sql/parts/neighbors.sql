-- The default score: each of the user's items adds its learned line, taken at their rating.
-- Scores are rounded so that the order of summing cannot break a tie. The LIMIT drops nothing:
-- it makes the server convert each rating once, and not for every joined row.
SELECT $key AS item_id, ROUND(SUM(p.slope * h.rating + p.intercept), 10) AS score,
  'neighbors' AS source
FROM (SELECT item_id, rating * 1e0 AS rating FROM oso_history LIMIT 2147483647) h
$join oso_neighbors p ON p.item_id1 = h.item_id
WHERE $where
GROUP BY $key ORDER BY NULL
