steps: &all [*all]

# alias-to-itself.yaml: its aliases expand past the limits of 100,000 values and 32 levels. Use fewer.
