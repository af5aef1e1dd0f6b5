"""What several benchmark readers share."""
