"""Metrics for splice sites and for functional assays."""
