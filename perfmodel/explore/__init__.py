"""Many runs: sweeps, tuning and advice."""
