-- The list is first made without filler, and held as JSON until it is known to be full.
BEGIN
  DECLARE oso_scored LONGTEXT CHARACTER SET utf8mb4;
  IF :limit * $row_bytes < @@group_concat_max_len THEN
    SELECT CONCAT('[', GROUP_CONCAT(JSON_ARRAY(item_id, score)), ']') FROM (
      $unfilled
    ) unfilled
    INTO oso_scored;
  END IF;
  IF CASE WHEN JSON_VALID(oso_scored) THEN JSON_LENGTH(oso_scored) END = :limit THEN
    SELECT item_id, score, 'neighbors' AS source, $title AS title
    FROM ($scored) listed
    ORDER BY score DESC, item_id LIMIT :limit;
  ELSE
    $query;
  END IF;
END
