"""forge, the default: fit all splits together as soft gates, and keep only the leaves and terms that pay their way."""
