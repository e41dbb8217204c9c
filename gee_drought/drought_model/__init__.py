"""`DroughtModel`: its rows, its fit at each scale, the correction, the outlook, the history and its stored form."""
