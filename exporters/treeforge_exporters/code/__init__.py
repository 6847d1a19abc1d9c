"""Source code that answers as the model does."""
