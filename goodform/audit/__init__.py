"""Estimates the risk that each extracted field is wrong, and flags it. Runs no model."""
