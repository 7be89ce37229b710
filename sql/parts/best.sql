-- The first few rows of one source of candidates that pass the filters.
SELECT * FROM (
  SELECT candidate.item_id AS item_id, tier, $score AS score, source FROM (
    $rows
  ) candidate
  $ours
  WHERE $allowed
  ORDER BY $order LIMIT $limit
) $name
