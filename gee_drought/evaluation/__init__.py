"""`evaluate`: splits, rivals, scores and importance."""
