"""Scenarios that each run at a tenth of their size and at full size."""
