"""Styles and scripts that the dashboard serves."""
