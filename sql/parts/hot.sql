-- The hottest items compete in the list of anyone who has a history.
SELECT item_id, 0 AS evidence, 0 AS pushed, 1 AS hot, 0 AS is_open FROM oso_trends
WHERE place <= (SELECT hot_places FROM oso_scoring WHERE id = 1) AND trend > 0
