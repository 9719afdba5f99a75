"""Searches that run the user's commands many times. A command and a task share each."""
