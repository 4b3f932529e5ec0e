"""The weights, backbones and distances of the learned metrics."""
