-- The score of a list by user before any boost. Evidence that would round to nothing is none.
-- A hot item needs none, and is called trending unless the user's history adds enough to it.
-- The LIMIT drops nothing. It stops MySQL from copying a filter into the UNION, which garbles quoted
-- ids under NO_BACKSLASH_ESCAPES.
SELECT found.item_id, CASE WHEN $competes THEN 1 ELSE 3 END AS tier,
  CASE
    WHEN NOT $competes THEN 'popular' WHEN hot AND evidence <= $least THEN 'trending'
    WHEN is_open THEN 'viewed' ELSE 'neighbors'
  END AS source,
  CASE WHEN $competes THEN evidence + $prior ELSE t.trend END AS score
FROM $visit
$join (
  $evidence LIMIT 2000000000
) found ON visit.items > 0
$join oso_trends t ON t.item_id = found.item_id
WHERE $competes OR demoted AND $fill > 0
