"""What the benchmarks on small samples of real tables share."""
