"""The rules that every drop-in follows: what stays in the prompt, what is recalled, and what is stored."""
