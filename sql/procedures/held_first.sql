-- A quicker way is tried first, and its rows are held as JSON until they are known to fill the list.
BEGIN
  DECLARE oso_scored LONGTEXT CHARACTER SET utf8mb4;
  IF :limit <= $most_rows THEN
    $attempt
  END IF;
  IF CASE WHEN JSON_VALID(oso_scored) THEN JSON_LENGTH(oso_scored) END >= :limit THEN
    SELECT item_id, score, source, $title AS title
    FROM ($scored) listed
    ORDER BY score DESC, $product LIMIT :limit;
  ELSE
    $query;
  END IF;
END
