"""Readers and arithmetic: files in, typed values out."""
