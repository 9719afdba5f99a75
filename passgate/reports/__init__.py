"""What a report is made of: charts, arithmetic, diffs and quotations; and the checklist that reads one back."""
