"""Entry point of ``python -m sparsemble``."""

from sparsemble.cli import main

if __name__ == "__main__":
    main(prog_name="sparsemble")
