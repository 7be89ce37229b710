-- What a person's events say of each item: their plays, or the strength of their strongest event
-- that still stands. `balance` sums a family of events from the newest back to this one. So a
-- return takes back as many as it says, a removal takes back all, and neither reaches forward.
-- An event against the item wins unless a later one, other than a view, speaks for it. Over an item
-- that the person has, only a full dislike wins. `interest` counts the events, and the earlier ones for less.
SELECT $hint$user AS user_id, item_id, COUNT(*) AS events, $interest AS interest,
  CASE
    WHEN MAX(CASE WHEN strength = -1 THEN COALESCE(happened_at, -1e18) END) >= $chosen_at
    THEN -1
    WHEN MAX(CASE WHEN strength < 0 THEN COALESCE(happened_at, -1e18) END) >= $chosen_at
      AND NOT ($is_had)
    THEN MIN(CASE WHEN strength > -1 THEN strength END)
    ELSE NULLIF($value, 0)
  END AS rating,
  MAX(CASE WHEN strength < 0 OR added > 0 AND (balance > 0 OR family = 'purchase') THEN happened_at END) AS rated_at
FROM (
  SELECT $pair, family, strength, quantity, happened_at,
    $added AS added,
    $balance AS balance$age
  FROM (
    $events
  ) happened
) balanced
GROUP BY $pair HAVING $having
