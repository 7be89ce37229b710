-- The evidence for an item's page.
SELECT p.item_id2 AS item_id, p.related AS evidence
FROM oso_neighbors p
WHERE p.item_id1 = $item$where
