"""msprobe's dumps."""
