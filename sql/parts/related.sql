-- The evidence for an item's page. Where items go stale, it leans on what is current.
SELECT p.item_id2 AS item_id, p.related * POW((t.trend + 1) / 1e3, page_power) AS evidence
FROM oso_scoring $join oso_neighbors p $join oso_trends t ON t.item_id = p.item_id2
WHERE oso_scoring.id = 1 AND p.item_id1 = $item$where
