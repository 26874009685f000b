"""`python -m sentinel_sim` is `sentinel-sim`."""

from sentinel_sim.cli import main

if __name__ == "__main__":
    main(prog_name="sentinel-sim")
