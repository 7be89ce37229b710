-- The hottest items compete in the list of anyone who has a history.
SELECT item_id$more FROM oso_trends
WHERE place <= (SELECT hot_places FROM oso_scoring WHERE id = 1) AND trend > 0
