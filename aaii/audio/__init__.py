"""Reading, resampling, mixing and altering audio."""
