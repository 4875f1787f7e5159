"""The specification's five steps on arrays: tally, propose, score, choose and partition."""
