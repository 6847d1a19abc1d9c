"""A model for people to read: rules, a diagram and a page."""
