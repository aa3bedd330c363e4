"""Measures recall, answers and actions on public benchmarks and on your own conversations, through the public API."""
