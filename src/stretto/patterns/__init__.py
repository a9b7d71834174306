"""Ways for steps to work together, each built from what `stretto` exports."""
