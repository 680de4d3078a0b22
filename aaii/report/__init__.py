"""Tables to figures and HTML pages."""
