"""The experiments of the RCAC and CAMBranch papers."""
