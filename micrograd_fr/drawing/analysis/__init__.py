"""From a graph to groups of nodes."""
