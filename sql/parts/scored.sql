-- The default method's score before any boost. Evidence that would round to nothing is none.
SELECT found.item_id, CASE WHEN evidence > 5e-11 THEN 1 ELSE 3 END AS tier, 'neighbors' AS source,
  CASE WHEN evidence > 5e-11 THEN evidence + $prior ELSE t.trend END AS score
FROM (
  $evidence
) found
$join oso_trends t ON t.item_id = found.item_id
WHERE evidence > 5e-11 OR pushed AND $fill > 0
