"""What an event is, and the numbering of its ids."""
