"""Figures for a paper and for the report, drawn by matplotlib.

`run.py` is the entry point, and loads matplotlib only when a figure is drawn. Each other module
gives the `Panel`s of one figure. `page.py` lays panels out, and the report embeds them one by one.
"""
