"""Bookkeeping: folds repeats, archives what is superseded or stale, and can undo all of it."""
