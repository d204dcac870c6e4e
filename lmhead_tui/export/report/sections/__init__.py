"""One module for each section of the report. The package above says how to add one."""
