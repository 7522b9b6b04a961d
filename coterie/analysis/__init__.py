"""Structure, centrality, communities and influence."""
