"""Answering lists: by one SQL statement, or in a busy process from cached rows."""
