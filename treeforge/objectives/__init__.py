"""What a tree is fitted to."""
