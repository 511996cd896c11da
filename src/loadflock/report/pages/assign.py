"""Scoring with a saved model writes what segmenting does, less the model."""

from loadflock.report.pages import segment
from loadflock.report.saving import MODEL

FILES = tuple(name for name in segment.FILES if name != MODEL)
page = segment.page
