"""Trained weights: model folders, published files and the download cache."""
