"""Sentinel tells you which of your sensors, labellers and raters lie."""
