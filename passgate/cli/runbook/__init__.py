"""The programs that the runbooks call by their own names."""
