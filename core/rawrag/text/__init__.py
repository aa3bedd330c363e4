"""Functions of plain text: cutting it, and finding its terms, tokens and dates."""
