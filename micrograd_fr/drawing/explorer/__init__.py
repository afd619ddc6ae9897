"""The interactive page of `mg.explore`."""
