"""Check that an exported file answers as its model does, by running it on rows chosen to break it."""
