"""The read path: from a query, through the ranking and the budget, to excerpts."""
