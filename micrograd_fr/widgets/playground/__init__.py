"""The Playground: interactive training of a small network on 2-D points.

codegen.py turns the settings into Python code, and session.py executes that code. view_model.py
computes everything that the front end displays from the session, so Python holds the only copy of
the training state. widget.py connects these to the front end, whose entry point is page.js.
"""

from .widget import Playground

__all__ = ["Playground"]
