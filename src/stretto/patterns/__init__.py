"""Ways for steps to work together, each built on the public core alone."""
