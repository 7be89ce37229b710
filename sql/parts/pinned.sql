-- The items that lead a list, in the order in which they were pinned. The LIMIT drops nothing. Without
-- it, MariaDB moves a filter inside, and then fails at a procedure's second call.
SELECT item_id, 0 AS tier, $score - MIN(position) AS score, 'pinned' AS source
FROM (
  SELECT $product AS item_id, position FROM (
    $pins
  ) pins LIMIT 2000000000
) placed
GROUP BY item_id
