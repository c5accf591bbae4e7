"""Parquet, CSV, JSON Lines and text files as Arrow tables. Nothing here imports Beam."""
