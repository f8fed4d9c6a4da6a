"""Builds and downloads that happen once, into the cache."""
