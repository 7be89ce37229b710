-- The score of a list by item or cart before any boost. Evidence that would round to nothing is none.
SELECT found.item_id, 1 AS tier, 'neighbors' AS source, evidence AS score
FROM (
  $evidence
) found
$join oso_trends t ON t.item_id = found.item_id
WHERE evidence > 5e-11
