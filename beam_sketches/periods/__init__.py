"""The calendar, and what a time is."""
