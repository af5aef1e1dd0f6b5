"""Anyone's table: `locate` it, give its `columns` roles, and make its `rows`. `interpret` runs the last two."""
