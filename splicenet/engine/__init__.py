"""Exact, fast inference: one plan, and back ends that carry it out."""
