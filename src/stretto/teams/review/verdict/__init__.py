"""From all that was found to the verdict. No model has a say in it."""
