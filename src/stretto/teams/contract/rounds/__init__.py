"""The second round: code compares the contract that came back with the one that was sent."""
