"""Manifests, annotations, splits, audits, public data sets and the simulator."""
