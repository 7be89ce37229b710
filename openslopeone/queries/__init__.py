"""Lists, predictions and explanations, each answered by one SQL statement."""
