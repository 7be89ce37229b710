-- The items that people who like this one also like.
SELECT p.item_id2 AS item_id, p.related AS score, 'neighbors' AS source
FROM oso_neighbors p
WHERE $where
