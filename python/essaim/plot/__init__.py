"""Plots. Each takes `ax`, returns it, and leaves matplotlib's settings alone."""

from essaim._extra import require_analysis

require_analysis("matplotlib")
