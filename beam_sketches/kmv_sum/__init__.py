"""Sums over distinct items: a KMV sketch whose kept items carry the sums of their weights."""
