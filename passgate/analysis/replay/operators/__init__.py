"""Operators in numpy, with torch's argument names. Each gives a Plan, or raises ValueError if the call does not fit."""
