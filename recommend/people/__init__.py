"""Link prediction: people whom a user may know."""
