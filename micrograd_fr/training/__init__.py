"""Training and evaluation: `fit`, `mean_loss` and `accuracy`."""
