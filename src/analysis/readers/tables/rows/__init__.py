"""From a sheet whose columns have roles to measurements and failures."""
