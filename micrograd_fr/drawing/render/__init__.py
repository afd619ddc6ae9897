"""From groups of nodes to SVG, PNG, PDF and DOT."""
