"""Layouts and their callbacks."""
