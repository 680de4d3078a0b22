"""Probes, metrics, intervals and the verdict."""
