"""The daemon: events in from pipes and HTTP, and answers out over HTTP."""
