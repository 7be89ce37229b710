-- A named list. Its one argument is a JSON object with the keywords of `show`. Every variable's
-- name starts with oso_, or it could hide a column in the list's own `where`.
CREATE PROCEDURE $name(oso_request LONGTEXT CHARACTER SET utf8mb4)
MODIFIES SQL DATA SQL SECURITY INVOKER
BEGIN
  $variables
  DECLARE oso_item_ids, oso_left_out, oso_listed LONGTEXT CHARACTER SET utf8mb4 DEFAULT '[]';
  DECLARE oso_page, oso_failure LONGTEXT CHARACTER SET utf8mb4;
  DECLARE oso_wanted, oso_found BIGINT DEFAULT 0;
  DECLARE oso_comparison, oso_control, oso_shown_id BIGINT;
  DECLARE oso_built_at DOUBLE;
  BEGIN
    DECLARE models, layouts INT;
    $readiness
    INTO models, layouts, oso_built_at;
    $model_checks
  END;
  $request_checks
  SET $values;
  SET oso_wanted = LEAST($offset + $limit, $most),
    oso_item_ids = COALESCE(JSON_EXTRACT(oso_request, '$$.item_ids[*]'), '[]'),
    oso_left_out = COALESCE(JSON_EXTRACT(oso_request, '$$.item_id', '$$.item_ids[*]', '$$.exclude[*]'), '[]');
  $attempts
  BEGIN
    DECLARE oso_callers_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    $unless_failing
    SET oso_page = COALESCE(JSON_EXTRACT($page, '$$[*][0]'), '[]'), oso_failure = NULL;
    $log;
    IF oso_failure IS NULL THEN
      SET oso_shown_id = LAST_INSERT_ID(), oso_callers_id = LAST_INSERT_ID(oso_callers_id);
    END IF;
  END;
  SELECT item_id, score, source, $title AS title, oso_shown_id AS shown_id, oso_control IS TRUE AS control
  FROM ($listed) listed
  WHERE place > $offset ORDER BY place LIMIT $most;
  IF oso_failure IS NOT NULL THEN
    SET @oso_unlogged_lists = COALESCE(@oso_unlogged_lists, 0) + 1,
      oso_failure = LEFT(CONCAT('The list was not logged: ', oso_failure), 128);
    SIGNAL SQLSTATE '01000' SET MESSAGE_TEXT = oso_failure;
  END IF;
END
