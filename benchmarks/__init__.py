"""Speed and memory, each figure beside its peer in one run. See docs/performance.md."""
