"""What the page says about incidents."""
