"""What every layer needs: errors, options, the report, progress, wording and workers."""
