"""The review app: a page, and the JSON API behind it."""
