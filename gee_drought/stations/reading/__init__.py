"""Readers for station files and DataFrames. Each returns batches of rows in our own units. Begin with network.py."""
