"""From a catalog product or a user's images to monthly values on the study's grid, and their faults."""
