"""All the examples under one server, day after day, through kills, a full disk and restarts of PostgreSQL."""
