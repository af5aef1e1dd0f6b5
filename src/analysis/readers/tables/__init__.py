"""Anyone's table: find it, give each column a role, and make it long."""
