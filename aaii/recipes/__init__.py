"""Recipes: features, augmentation and a classifier behind one interface, and the model file."""
