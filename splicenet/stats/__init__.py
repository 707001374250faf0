"""Statistics that know nothing of splicing."""
