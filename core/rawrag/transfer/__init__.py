"""Brings history in from other programs' files, and writes a store out as JSON Lines."""

from rawrag.transfer.exporting import export_file, export_lines
from rawrag.transfer.importing import import_file, import_items
from rawrag.transfer.summary import Summary

__all__ = ["Summary", "export_file", "export_lines", "import_file", "import_items"]
