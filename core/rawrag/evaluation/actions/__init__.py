"""The action test: requests that need a remembered fact, and do not name it."""
