"""From the sources' months to features: the baseline, the feature image, its screening and its samples."""
