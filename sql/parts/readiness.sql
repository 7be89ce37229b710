-- Whether a list would be right. `models` is 0 if the model is missing or the transaction is too
-- old to see it, and `layouts` is 0 if the query was made for other tables.
SELECT COUNT(m.id) AS models, COUNT(CASE WHEN $current THEN 1 END) AS layouts$more
FROM oso_settings s LEFT JOIN oso_model m ON m.built_values = s.stored_values AND $needs
