-- Reads one statement's rows into `oso_listed`, and reads deeper while the caps leave too few.
IF oso_found < oso_wanted THEN
  BEGIN
    DECLARE oso_depth BIGINT DEFAULT $depth;
    DECLARE oso_read BIGINT;
    DECLARE oso_ended, oso_fits BOOLEAN DEFAULT TRUE;
    DECLARE oso_item $item_type;
    DECLARE oso_score DOUBLE;
    DECLARE oso_source, oso_title, oso_groups, oso_group, oso_adding, oso_used $text_type;
    DECLARE oso_rows CURSOR FOR
      $query;
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET oso_ended = TRUE;
    deeper: LOOP
      SET oso_listed = '[]', oso_used = '', oso_found = 0, oso_read = 0, oso_ended = FALSE;
      OPEN oso_rows;
      each_row: WHILE oso_found < oso_wanted DO
        FETCH oso_rows INTO oso_item, oso_score, oso_source, oso_title$groups;
        IF oso_ended THEN
          LEAVE each_row;
        END IF;
        SET oso_read = oso_read + 1;
        $count
        IF oso_fits THEN
          SET oso_found = oso_found + 1;
          SET oso_listed = JSON_ARRAY_APPEND(oso_listed, '$$', JSON_ARRAY(oso_item, oso_score, oso_source, oso_found));
        END IF;
      END WHILE;
      CLOSE oso_rows;
      IF oso_found = oso_wanted OR oso_read < oso_depth THEN
        LEAVE deeper;
      END IF;
      SET oso_depth = oso_depth * $deeper;
    END LOOP;
  END;
END IF;
