-- Wraps one of the list queries, so that any language can CALL it.
CREATE PROCEDURE $name(oso_id $id_type, oso_limit INT UNSIGNED)
READS SQL DATA SQL SECURITY INVOKER
BEGIN
  $check_layout
  IF NOT EXISTS (SELECT 1 FROM oso_model WHERE $needs) THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '$remedy';
  END IF;
  $query;
END
