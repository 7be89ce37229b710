-- The list must come back even if the log fails. A deadlock, though, has undone the caller's
-- transaction, and they must hear of it.
DECLARE EXIT HANDLER FOR 1213 RESIGNAL;
DECLARE CONTINUE HANDLER FOR SQLEXCEPTION GET DIAGNOSTICS CONDITION 1 oso_failure = MESSAGE_TEXT;
