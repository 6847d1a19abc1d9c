"""The search kernels. This is the only package that imports JAX."""
