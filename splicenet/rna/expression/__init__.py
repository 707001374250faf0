"""Tests of differential expression."""
