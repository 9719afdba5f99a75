"""A run as one HTML page, for a reviewer who was not there."""
