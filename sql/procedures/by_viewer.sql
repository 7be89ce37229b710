-- A named list with a viewer, or without one.
IF oso_user_id IS NULL AND oso_visitor IS NULL THEN
  $nobody
ELSE
  $viewer
END IF;
