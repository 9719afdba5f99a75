"""Jinja2 templates: reports, note forms and pictures."""
