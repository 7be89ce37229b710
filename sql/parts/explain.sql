-- What each of the user's items says about one item, or one row of NULLs if none says anything.
SELECT scored.*, oso_history.rating, $title AS title, item.liked, t.trend, t.prior AS plain_prior, $prior AS prior, $boost AS boost,
  visit.items > 0 AND :item_id IN (SELECT item_id FROM (
    $hot
  ) hottest) AS is_hot
FROM oso_model CROSS JOIN $visit
LEFT JOIN oso_item_stats item ON item.item_id = :item_id
LEFT JOIN oso_trends t ON t.item_id = :item_id
LEFT JOIN oso_items ours ON ours.item_id = :item_id
LEFT JOIN (
  $scores
) scored ON 1 = 1
LEFT JOIN oso_history ON oso_history.item_id = scored.item_id
