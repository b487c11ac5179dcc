"""What a number is expected to be, given its row's categories, its place in the calendar and the recent past."""
