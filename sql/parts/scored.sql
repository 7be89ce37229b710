-- The one formula of the default method: boost * (evidence + prior). Scores are rounded so that
-- the order of summing cannot break a tie, and evidence that would round to nothing is none.
SELECT found.item_id, CASE WHEN evidence > 5e-11 THEN 1 ELSE 3 END AS tier, 'neighbors' AS source,
  ROUND(COALESCE(boosted.boost, 1) * CASE WHEN evidence > 5e-11 THEN evidence + $prior ELSE t.trend END, 10) AS score
FROM (
  $evidence
) found
$join oso_trends t ON t.item_id = found.item_id
LEFT JOIN (SELECT item_id, boost FROM oso_items WHERE (boost < 1 OR boost > 1) LIMIT 2147483647) boosted ON boosted.item_id = found.item_id
WHERE evidence > 5e-11 OR pushed AND $fill > 0
