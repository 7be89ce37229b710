"""Everything that writes the model: the three builders, and refresh."""
