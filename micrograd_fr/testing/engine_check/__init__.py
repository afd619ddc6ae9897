"""check_engine: test a student's Value class, with the package's engine as the reference.

The class under test is duck-typed and may be incomplete, so its nodes are annotated as `Any`.
"""
