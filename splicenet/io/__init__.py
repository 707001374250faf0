"""Readers and writers. Positions are 1-based only on the far side of this package."""
