-- A ranked list with its titles. It is one statement, so that it never mixes two models.
SELECT listed.item_id, listed.score, listed.source, $title AS title
FROM (
  $listed
) listed
ORDER BY ${first}listed.tier, listed.score DESC, listed.item_id LIMIT $limit
