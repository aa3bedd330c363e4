"""One user's passages in memory, and the cache that keeps them in step with the store."""
