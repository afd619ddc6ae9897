"""The chain rule written out as text and LaTeX: `mg.explain`."""
