"""Benchmarks. Run each as a module from the repository root; see docs/benchmarks.md."""
