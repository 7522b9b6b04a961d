"""`coterie-bench`: data sets, peers, evaluation, timings and reports."""
