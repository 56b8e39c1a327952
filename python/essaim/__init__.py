"""Particle swarm, bee colony and simulated annealing, and profiles to compare optimisers."""

from essaim.problem import Problem

__all__ = ["Problem"]
