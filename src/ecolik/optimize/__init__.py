"""Unconstrained minimisation by finite differences. Start reading at `newton`."""
