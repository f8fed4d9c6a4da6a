"""Which figures the data supports, as presets; findings; the page; LaTeX."""
