"""Tests of differential splicing."""
