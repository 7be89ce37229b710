"""Every user's or item's list at once, for mailings and caches."""
