"""The default recipe, and the head that it shares with pretrained embeddings."""
