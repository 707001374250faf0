"""Candidate coding exons, ranked by combined p-values (WISCOD; Vilardell et al.)."""
