-- A named list. Its one argument is a JSON object with the keywords of `show`. Every variable's
-- name starts with oso_, or it could hide a column in the list's own `where`.
CREATE PROCEDURE $name(oso_request LONGTEXT CHARACTER SET utf8mb4)
READS SQL DATA SQL SECURITY INVOKER
BEGIN
  $variables
  DECLARE oso_item_ids, oso_left_out, oso_listed LONGTEXT CHARACTER SET utf8mb4 DEFAULT '[]';
  DECLARE oso_wanted, oso_found BIGINT DEFAULT 0;
  BEGIN
    DECLARE models, layouts INT;
    $readiness
    INTO models, layouts;
    $model_checks
  END;
  $request_checks
  SET $values;
  SET oso_wanted = LEAST($offset + $limit, $most),
    oso_item_ids = COALESCE(JSON_EXTRACT(oso_request, '$$.item_ids[*]'), '[]'),
    oso_left_out = COALESCE(JSON_EXTRACT(oso_request, '$$.item_id', '$$.item_ids[*]', '$$.exclude[*]'), '[]');
  $attempts
  SELECT item_id, score, source, $title AS title
  FROM ($listed) listed
  WHERE place > $offset ORDER BY place LIMIT $most;
END
