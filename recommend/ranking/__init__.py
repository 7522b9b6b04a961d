"""From any model's candidates to a top n with reasons."""
