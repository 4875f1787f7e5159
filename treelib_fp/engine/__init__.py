"""The growth loop, tallies and the hidden batch axis."""
