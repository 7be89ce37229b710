-- Weighted Slope One: the mean of r(i) + dev(j, i), weighted by co-raters.
-- The numerator is a whole number of ten-thousandths, so equal fractions tie exactly.
SELECT $key AS item_id, SUM(p.times) AS support, 'weighted' AS source,
  ROUND(ROUND(SUM(p.times * h.rating - p.rating) * 1e4) / (SUM(p.times) * 1e4), 10) AS score
FROM oso_history h
$join oso_slope_one p ON p.item_id1 = h.item_id
WHERE $where
GROUP BY $key
