"""The neural recipe of Martin and others (2022). Needs the ``neural`` extra."""
