-- What each of the user's items says about one item, or one row of NULLs if none says anything.
SELECT scored.*, oso_history.rating, described.title, item.liked
FROM oso_model
LEFT JOIN oso_item_stats item ON item.item_id = :item_id
LEFT JOIN (
  $scores
) scored ON 1 = 1
LEFT JOIN oso_history ON oso_history.item_id = scored.item_id
LEFT JOIN oso_items described ON described.item_id = scored.item_id
