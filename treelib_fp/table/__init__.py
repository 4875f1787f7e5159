"""Any input to one columnar table."""
