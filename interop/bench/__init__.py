"""Benchmarks of the release binary. Everything listens on loopback only."""
