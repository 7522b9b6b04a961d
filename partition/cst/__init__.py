"""The Condensed Spanning Tree."""
