-- Each time that a person bought an item which they still have. Lines of one basket, or of one
-- instant, are one purchase.
SELECT item_id, MAX(happened_at) AS bought_at,
  CASE WHEN COUNT(basket) + COUNT(happened_at) = 0 THEN COUNT(*) ELSE 1 END AS times
FROM (
  $events
) happened
WHERE strength = 1 AND quantity > 0 AND item_id IN (
  SELECT item_id FROM (
    $ruled_out
  ) ruled_out WHERE rating = 1
)
GROUP BY item_id, basket, CASE WHEN basket IS NULL THEN happened_at END
