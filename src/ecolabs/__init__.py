"""The book's labs: a simulated study for each student, and a grader for each step.

This is course material. It is embedded in each lab's notebook, and is not installed with ecolik.
"""

from ecolabs.lab import LABS, Lab

__all__ = ["LABS", "Lab"]
