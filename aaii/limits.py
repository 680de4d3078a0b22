"""The largest inputs accepted. Each lies well above field use, and anything past one is refused before work starts."""

TABLE_ROWS = 2_000_000
TABLE_BYTES = 500_000_000
CHANNELS = 64
SAMPLE_RATE = 1_000_000
CLIP_SECONDS = 600.0
ANIMALS = 2_000
CENSUS_CLIPS = 500_000
MODEL_BYTES = 8_000_000_000
ARCHIVE_MEMBER_BYTES = 8_000_000_000
