-- Basic Slope One: the plain mean of r(i) + dev(j, i).
SELECT $key AS item_id, SUM(p.times) AS support, 'basic' AS source,
  ROUND(AVG(h.rating - p.rating * 1e0 / p.times), 10) AS score
FROM oso_history h
$join oso_slope_one p ON p.item_id1 = h.item_id
WHERE $where
GROUP BY $key
