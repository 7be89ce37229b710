-- The terms of one item's score, with what the user's interest in the item itself adds.
SELECT item_id, evidence FROM (
  $evidence
) reached
UNION ALL
SELECT item_id, evidence FROM (
  $own
) opened
WHERE item_id = :item_id
