"""`python -m rawrag`."""

from rawrag.cli import main

main()
