"""The parts of `sentinel demo`. The simulator and the daemon run as child processes."""
