"""The trials' own models as the result: choosing, scoring and asking their average."""
