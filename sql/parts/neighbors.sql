-- The default score: each of the user's items adds its learned line, taken at their rating.
-- Scores are rounded so that the order of summing cannot break a tie.
SELECT $key AS item_id, ROUND(SUM(p.slope * h.rating + p.intercept), 10) AS score,
  'neighbors' AS source
FROM history h
$join oso_neighbors p ON p.item_id1 = h.item_id
WHERE $where
GROUP BY $key
