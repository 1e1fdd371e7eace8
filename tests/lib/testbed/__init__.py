"""Runs programs under dmvx on hosts made of namespaces. For the tests and the benchmarks."""
