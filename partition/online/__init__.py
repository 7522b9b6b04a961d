"""A store's live clusters: the three cases, edge floating and regrouping."""
