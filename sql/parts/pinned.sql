-- The items that lead a list, in the order in which they were pinned.
SELECT item_id, 0 AS tier, $score - MIN(position) AS score, 'pinned' AS source
FROM (
  SELECT $product AS item_id, position FROM (
    $pins
  ) pins
) placed
GROUP BY item_id
