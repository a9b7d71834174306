"""Language models: one small protocol, the providers behind it, and the limits in front."""
