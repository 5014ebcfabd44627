"""The record that each document becomes, and the run folder that stores records."""
