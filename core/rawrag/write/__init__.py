"""The write path: add, embed, erase and reindex."""
