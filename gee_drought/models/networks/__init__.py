"""The torch models. Nothing outside this package imports torch."""
