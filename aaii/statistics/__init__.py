"""Mixed models and measures of identity information."""
