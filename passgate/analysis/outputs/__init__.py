"""Comparing what two compilers wrote, and making inputs to compare them on."""
