"""What `Policy.tickets()` adds: exchanges are read as problems with their fixes."""
