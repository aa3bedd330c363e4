"""Keeps rows, on SQLite or PostgreSQL. It ranks nothing."""
