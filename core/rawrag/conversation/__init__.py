"""One thread of turns, for every drop-in: what is stored of it, and what its model is sent."""
