"""A small tree whose leaves share some slopes: splits and slopes compete to join one model."""
