"""What the methods' JAX kernels share."""
