"""Reruns the published results with the `rbm` command, and prints ours beside them."""
