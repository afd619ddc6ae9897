"""Machine code for the training step of one small model, where interpreting is most of the cost.

passes.py emits the forward and backward passes as straight-line code. step.py adds the loop over a
batch and the optimizer's update. native.py compiles that, if selection.py expects it to save time.
"""
