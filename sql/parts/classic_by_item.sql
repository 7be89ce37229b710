-- Other items, by how much higher than this one their co-raters rated them.
SELECT p.item_id2 AS item_id, ROUND(ROUND(0 - p.rating * 1e4) / (p.times * 1e4), 10) AS score,
  '$source' AS source
FROM oso_slope_one p
WHERE $where
