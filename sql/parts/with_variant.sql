-- Each product with the variant to show. The LIMIT drops nothing: it has that worked out only once.
SELECT candidate.*, $shown AS shown_id
FROM (
  $listed
) candidate
LIMIT 2000000000
