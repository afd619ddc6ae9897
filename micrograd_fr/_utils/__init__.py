"""Internal helpers that several subpackages share. None of this is public."""
