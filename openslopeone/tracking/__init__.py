"""Logs the named lists that are shown, and reports what they earn."""
