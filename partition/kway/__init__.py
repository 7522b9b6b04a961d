"""What every k-way method shares: refinement, balance and measures."""
