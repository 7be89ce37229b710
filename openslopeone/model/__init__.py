"""The maths, on arrays. No SQL."""
