-- Whether the row's groups have room. `oso_used` holds each group between bars, once for each row
-- that is in it. A pin always fits.
SET oso_fits = TRUE, oso_adding = '';
WHILE oso_groups <> '' DO
  SET oso_group = CONCAT('|', SUBSTRING_INDEX(oso_groups, '|', 1), '|');
  SET oso_groups = SUBSTR(oso_groups, CHAR_LENGTH(oso_group));
  IF CHAR_LENGTH(oso_group) > 3 THEN
    SET oso_adding = CONCAT(oso_adding, oso_group),
      oso_fits = oso_fits AND LENGTH(oso_used) - LENGTH(REPLACE(oso_used, oso_group, ''))
        < LENGTH(oso_group) * CASE SUBSTR(oso_group, 2, 1) $caps END;
  END IF;
END WHILE;
SET oso_fits = oso_fits OR oso_source = 'pinned';
IF oso_fits THEN
  SET oso_used = CONCAT(oso_used, oso_adding);
END IF;
