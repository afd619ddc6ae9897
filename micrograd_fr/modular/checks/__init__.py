"""Checkers for hand-written modules, losses and networks.

The objects under test are duck-typed and may lack any method, so they are annotated as `Any`.
"""
