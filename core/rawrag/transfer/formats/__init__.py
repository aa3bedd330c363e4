"""One module for each format. Each turns an item of a file into the fields of messages, and counts what it skips."""
