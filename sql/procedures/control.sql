-- Finds the viewer's group, or draws it as tracking/showing.py does. The control group gets trending items.
IF oso_viewer IS NOT NULL OR oso_visitor IS NOT NULL THEN
  BEGIN
    DECLARE oso_user $user_type DEFAULT oso_viewer;
    $unless_failing
    $group
    INTO oso_user, oso_control;
    SET oso_comparison = $comparison, oso_control = COALESCE(oso_control, CONV(LEFT(SHA2(
      CONCAT('$comparison ', IF(oso_user IS NULL, CONCAT('visitor ', oso_visitor), CONCAT('user ', oso_user))), 256
    ), 8), 16, 10) + 0 < $threshold);
  END;
END IF;
IF oso_control THEN
  $trending
ELSE
  $usual
END IF;
