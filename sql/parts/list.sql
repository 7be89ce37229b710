-- A ranked list with its titles. It is one statement, so that it never mixes two models.
SELECT $item AS item_id, listed.score, listed.source, $details
FROM (
  $listed
) listed
ORDER BY ${first}listed.tier, listed.score DESC, listed.item_id LIMIT $limit
