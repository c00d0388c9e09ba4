"""Inputs and outputs: how files become records, and pairs become files."""
