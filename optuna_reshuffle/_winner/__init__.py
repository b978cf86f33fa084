"""One configuration as the result: choosing, confirming and refitting it."""
