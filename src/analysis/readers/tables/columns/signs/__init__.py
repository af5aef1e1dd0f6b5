"""The tests behind the rules of `roles`. Each asks one thing about a field, given the roles decided before it."""
