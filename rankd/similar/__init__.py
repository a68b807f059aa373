"""Exact nearest neighbours among the user's own vectors."""
