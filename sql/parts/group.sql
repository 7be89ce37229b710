-- Who a viewer is, and whether an earlier list of this comparison put them in the control group.
-- A user keeps their own group, or else takes that of the first visitor who signed in as them.
SELECT person.user_id, COALESCE(
  (SELECT control FROM oso_shown $by_user WHERE user_id = person.user_id AND comparison = $comparison LIMIT 1),
  (
    SELECT earlier.control FROM oso_sign_ins signed
    $join oso_shown earlier $by_visitor ON earlier.visitor = signed.visitor AND earlier.comparison = $comparison
    WHERE signed.user_id = person.user_id ORDER BY signed.signed_in_at, earlier.id DESC LIMIT 1
  ),
  (SELECT control FROM oso_shown $by_visitor WHERE visitor = :visitor AND comparison = $comparison ORDER BY id DESC LIMIT 1)
) AS control
FROM (
  SELECT COALESCE(:viewer, (
    SELECT user_id FROM oso_sign_ins WHERE visitor = :visitor ORDER BY signed_in_at DESC LIMIT 1
  )) AS user_id
) person
