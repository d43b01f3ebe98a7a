"""Putting a result into words and pictures."""
