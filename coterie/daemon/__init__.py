"""The daemon: events in from pipes, Kafka and HTTP, and answers out over HTTP."""
