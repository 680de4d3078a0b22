"""Spectrograms and the features learnt from them."""
